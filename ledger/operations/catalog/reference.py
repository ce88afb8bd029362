"""docs/reference/events.md, from the registry."""

from collections.abc import Iterator
from itertools import groupby

from ledger import registry
from ledger.operations.catalog import descriptions
from ledger.registry import EventType

INTRODUCTION = """\
# Event types

`modledger describe_events` generates this page from the code. Types marked *platform* can be appended
directly, and the others come only from their workflows. A personal field is encrypted, and reads as null once
it is erased; the Personal column names the field that says whose it is. Any aggregate type that is not here is
the platform's own. See also [schema versions](../guides/schema-versions.md).
"""


def by_aggregate() -> list[tuple[str, list[EventType]]]:
    """Event types grouped by aggregate type, with those that the platform writes first."""
    open_types = {kind.aggregate_type for kind in registry.event_types.values() if kind.platform}
    kinds = sorted(
        registry.event_types.values(),
        key=lambda kind: (kind.aggregate_type not in open_types, kind.aggregate_type, not kind.first, kind.name),
    )
    return [(name, list(group)) for name, group in groupby(kinds, lambda kind: kind.aggregate_type)]


def markdown() -> str:
    lines = [INTRODUCTION]
    for aggregate_type, kinds in by_aggregate():
        lines.append(f"## On `{aggregate_type}`\n")
        lines.extend(line for kind in kinds for line in _section(kind))
    return "\n".join(lines)


def _section(kind: EventType) -> Iterator[str]:
    yield f"### `{kind.name}`\n"
    yield f"Version {kind.version}{', *platform*' if kind.platform else ''}. {descriptions.description_of(kind)}\n"
    if fields := descriptions.fields_of(kind):
        yield "| Field | Type | Default | Personal |\n|---|---|---|---|"
        for name, field in fields.items():
            yield f"| `{name}` | {field.type_in_words} | {field.default or 'required'} | {field.personal or ''} |"
        yield ""
