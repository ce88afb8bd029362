"""The inputs of acts: REST checks a body with one, and the admin makes a form from it.

In a field's `style`, `help` replaces its help text on the form, and `form` is a Django field to show instead.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from ledger import schema
from ledger.errors import Invalid
from ledger.formats import ids, limits, times

OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True}


class Input(serializers.Serializer[Any]):
    """A request's body. A field that it does not have is refused, not dropped."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and not set(data) <= set(self.fields):
            raise schema.unknown_field(dict(data), frozenset(self.fields))
        return super().to_internal_value(data)


@extend_schema_field(
    {"oneOf": [{"type": "string", "minLength": 1, "maxLength": limits.ID_CHARACTERS}, {"type": "integer"}]}
)
class IdField(serializers.Field[str, Any, str, Any]):
    def to_internal_value(self, data: Any) -> str:
        return ids.checked_id(data, self.field_name or "id")

    def to_representation(self, value: str) -> str:
        return value


class MemberIdField(IdField):
    """Refuses the ids that are the server's to give."""

    def to_internal_value(self, data: Any) -> str:
        return ids.checked_member_id(data, self.field_name or "id")


class ChoiceField(serializers.ChoiceField):
    def __init__(self, labels: Mapping[str, Any] | Iterable[tuple[str, Any]], **options: Any) -> None:
        # Only forms get the labels: with them, the schema would have an enumeration for each wording.
        self.labels = dict(labels)
        super().__init__(list(self.labels), **options)

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, str) or data not in self.choices:
            raise Invalid(f"Must be one of: {', '.join(map(str, self.choices))}.", field=self.field_name)
        return data


class VersionField(serializers.IntegerField):
    """The version or count that the caller last saw. On a form it is a hidden field."""

    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=0, max_value=limits.LAST_VERSION, **OPTIONAL, **options)


class PersonalText(serializers.CharField):
    """Personal text. It is left out of the unkeyed digest that is stored with an idempotency key."""

    def __init__(self, *, max_length: int = 10_000, **options: Any) -> None:
        super().__init__(max_length=max_length, **options)


class PersonalObject(serializers.DictField):
    """As `PersonalText`, for a JSON object."""


class MomentField(serializers.DateTimeField):
    """A time with a zone, or a bare date for midnight UTC."""

    def to_internal_value(self, value: Any) -> datetime:
        field = self.field_name or "time"
        return times.moment_or_date(value, field) if isinstance(value, str) else times.moment(value, field)
