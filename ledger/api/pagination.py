from typing import Any

from django.core.exceptions import ValidationError
from django.db import DataError
from rest_framework.exceptions import NotFound
from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.response import Response

from ledger.errors import Invalid
from ledger.formats import limits

DEFAULT_ROWS = 100


def whole_number(request: Request, name: str, low: int, high: int) -> int | None:
    """A query parameter, or None if it is absent."""
    text = request.query_params.get(name)
    if text is None:
        return None
    try:
        if low <= (number := int(text)) <= high:
            return number
    except ValueError:
        pass
    raise Invalid(f"Must be a whole number from {low} to {high}.", field=name)


def page_limit(request: Request) -> int:
    return whole_number(request, "limit", 1, limits.PAGE_ROWS) or DEFAULT_ROWS


class Pages(CursorPagination):
    """In the order of the view's `ordering`; the newest id first by default."""

    page_size_query_param = "limit"

    def get_page_size(self, request: Request) -> int:
        return page_limit(request)

    def get_ordering(self, request: Request, queryset: Any, view: Any) -> tuple[str, ...]:
        return getattr(view, "ordering", ("-id",))

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any] | None:
        try:
            return super().paginate_queryset(queryset, request, view)
        except (NotFound, ValidationError, ValueError, DataError):
            raise Invalid("Is not a cursor from a `next` link.", field="cursor") from None

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        properties = {"results": schema, "next": {"type": "string", "format": "uri", "nullable": True}}
        return {"type": "object", "required": ["results", "next"], "properties": properties}
