"""What every operation in the OpenAPI schema shares."""

from typing import Any

from drf_spectacular.authentication import SessionScheme
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers

from ledger.api.filters import ByTimeAndPerson
from ledger.api.idempotency import HEADER


class Problem(serializers.Serializer[Any]):
    """An RFC 9457 problem document."""

    type = serializers.CharField()
    title = serializers.CharField()
    status = serializers.IntegerField()
    code = serializers.CharField(help_text="Stable; docs/reference/api.md lists them.")
    detail = serializers.CharField()
    field = serializers.CharField(required=False, help_text="The field at fault.")
    index = serializers.IntegerField(required=False, help_text="Which event of the request, from 0.")
    gate = serializers.CharField(required=False)
    current_version = serializers.IntegerField(required=False)


class Schema(AutoSchema):
    def get_override_parameters(self) -> list[Any]:
        key = OpenApiParameter(HEADER, str, OpenApiParameter.HEADER, description="Repeat a request safely.")
        return [key] if self.method == "POST" else []

    def get_filter_backends(self) -> list[Any]:
        is_list = getattr(self.view, "action", None) == "list" and self._get_paginator()
        return [*super().get_filter_backends(), *([ByTimeAndPerson] if is_list else [])]

    def query_parameters(self) -> list[str]:
        declared = filter(None, self._process_override_parameters().values())
        found = [*declared, *self._get_filter_parameters(), *self._get_pagination_parameters()]
        return sorted({parameter["name"] for parameter in found if parameter["in"] == OpenApiParameter.QUERY})

    def get_operation(self, *args: Any, **kwargs: Any) -> Any:
        operation = super().get_operation(*args, **kwargs)
        if operation:
            problem = {"application/problem+json": {"schema": self.resolve_serializer(Problem(), "response").ref}}
            responses = operation["responses"]
            for started in ("201", "202"):
                if started in responses:
                    responses.setdefault("200", responses[started] | {"description": "A repeat of an earlier request."})
            responses["default"] = {"description": "A refusal.", "content": problem}
        return operation


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = "ledger.identity.authentication.BearerToken"
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class CookieScheme(SessionScheme):
    target_class = "ledger.identity.authentication.Session"
