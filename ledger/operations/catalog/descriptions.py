"""A payload's fields in words, and a sample of it. Both come from its annotations."""

from typing import Any, cast

import msgspec
from msgspec import inspect as types

from ledger import registry
from ledger.formats import canonical
from ledger.registry import EventType

# For each plain type, its name and a sample.
_PLAIN: dict[type, tuple[str, Any]] = {
    types.StrType: ("text", "text \N{CHECK MARK}"),
    types.IntType: ("integer", 7),
    types.FloatType: ("number", 1.5),
    types.DecimalType: ("decimal", "1.50"),
    types.BoolType: ("boolean", True),
    types.NoneType: ("null", None),
    types.DateTimeType: ("time", "2020-01-02T03:04:05.678901Z"),
    types.DateType: ("date", "2020-01-02"),
    types.TimeDeltaType: ("duration", "PT90S"),
    types.UUIDType: ("UUID", "00000000-0000-7000-8000-000000000000"),
    types.BytesType: ("base64", "AAEC"),
    types.AnyType: ("any JSON", {"any": ["JSON"]}),
}


class Field(msgspec.Struct, omit_defaults=True):
    # Each thing that its value may be.
    types: list[str]
    # What a payload that lacks it reads as, in JSON; "absent" if it stays out. None if it is required.
    default: str | None = None
    # The field or attribute that names whose it is; "the aggregate" if it is nobody else's.
    personal: str | None = None

    @property
    def type_in_words(self) -> str:
        return " or ".join(self.types)


def fields_of(kind: EventType) -> dict[str, Field]:
    return {
        field.name: Field(
            _names(field.type),
            _default(field),
            _whose(kind, field.name),
        )
        for field in cast("types.StructType", types.type_info(kind.payload)).fields
    }


def sample_of(kind: EventType) -> bytes:
    """A generated payload with every field set, as the recorder would encode it."""
    return canonical.encode(msgspec.to_builtins(msgspec.convert(_sample(types.type_info(kind.payload)), kind.payload)))


def description_of(kind: EventType) -> str:
    return " ".join((kind.payload.__doc__ or f"Somebody {kind.says}.").split())


def _default(field: types.Field) -> str | None:
    if field.required:
        return None
    value = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
    return "absent" if value is msgspec.NODEFAULT or value is msgspec.UNSET else canonical.encode(value).decode()


def _names(info: types.Type) -> list[str]:
    match info:
        case types.Metadata():
            return _names(info.type)
        case types.UnionType():
            return [name for member in info.types for name in _names(member)]
        case types.LiteralType() | types.EnumType():
            return [canonical.encode(value).decode() for value in _choices(info)]
        case types.CollectionType():
            return [f"list of {_grouped(info.item_type)}"]
        case types.TupleType():
            return [f"[{', '.join(map(_grouped, info.item_types))}]"]
        case types.DictType():
            return [f"object of {_grouped(info.value_type)}"]
        case types.StructType():
            parts = [f"{field.name}{'' if field.required else '?'}: {_grouped(field.type)}" for field in info.fields]
            return [f"{{{', '.join(parts)}}}"]
    return [_PLAIN[type(info)][0] if type(info) in _PLAIN else type(info).__name__.removesuffix("Type").lower()]


def _grouped(info: types.Type) -> str:
    names = _names(info)
    return names[0] if len(names) == 1 else f"({' or '.join(names)})"


def _choices(info: types.LiteralType | types.EnumType) -> list[Any]:
    return list(info.values) if isinstance(info, types.LiteralType) else [member.value for member in info.cls]


def _sample(info: types.Type) -> Any:
    match info:
        case types.Metadata():
            examples = (info.extra_json_schema or {}).get("examples")
            return examples[0] if examples else _sample(info.type)
        case types.UnionType():
            return _sample(next(member for member in info.types if not isinstance(member, types.NoneType)))
        case types.LiteralType() | types.EnumType():
            return _choices(info)[0]
        case types.CollectionType():
            return [_sample(info.item_type)]
        case types.TupleType():
            return [_sample(item) for item in info.item_types]
        case types.DictType():
            return {_sample(info.key_type): _sample(info.value_type)}
        case types.StructType():
            return {field.name: _sample(field.type) for field in info.fields}
    return _PLAIN.get(type(info), ("", None))[1]


def _whose(kind: EventType, name: str) -> str | None:
    if name not in kind.personal:
        return None
    owner = kind.personal[name].of or "the aggregate"
    return registry.contents()[kind.aggregate_type].author if owner == "content_author" else owner
