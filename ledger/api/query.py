"""A path takes the query parameters that its OpenAPI schema shows, and refuses any other."""

from typing import Any

from drf_spectacular.plumbing import ComponentRegistry
from rest_framework.request import Request

from ledger.api.openapi import Schema
from ledger.errors import Invalid
from ledger.formats.ids import printable

# By view class and handler's name.
_taken: dict[tuple[type, str], list[str]] = {}


def check(request: Request, view: Any, handler: str) -> None:
    for name, values in request.query_params.lists():
        # DRF's clients may add this to any request. It changes nothing, as each path has one format.
        if (name, values) == ("format", ["json"]):
            continue
        if name not in (choices := _parameters(view, handler)):
            takes = ", ".join(choices) or "none"
            message = f"Is not a query parameter of this path, which takes {takes}."
            raise Invalid(message, field=printable(name), choices=choices)
        if len(values) > 1:
            raise Invalid("Is given more than once.", field=name)


def _parameters(view: Any, handler: str) -> list[str]:
    if (key := (type(view), handler)) not in _taken:
        # `extend_schema` leaves a class on a method, and an instance on a view.
        declared = getattr(getattr(view, handler), "kwargs", {}).get("schema") or type(view.schema)
        schema = declared() if issubclass(declared, Schema) else Schema()
        schema.view, schema.path, schema.registry = view, "", ComponentRegistry()
        schema.method = view.request.method.replace("HEAD", "GET")
        _taken[key] = schema.query_parameters()
    return _taken[key]
