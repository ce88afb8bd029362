"""System checks: mistakes in event types that would otherwise show only when an old or erased event is read."""

from collections.abc import Iterator
from typing import Any

from django.core.checks import Error, register

from ledger import registry
from ledger.operations.catalog import descriptions


@register
def check_event_types(**kwargs: Any) -> list[Error]:
    return [error for kind in registry.event_types.values() for error in _errors(kind)]


def _errors(kind: registry.EventType) -> Iterator[Error]:
    steps = set(range(1, kind.version))
    for step in sorted(steps - kind.upcasters.keys()):
        yield Error(
            f"{kind.name} is at version {kind.version}, and has no upcaster from version {step}.",
            hint=f"Add one with @upcaster({kind.payload.__name__}, from_version={step}).",
            id="ledger.E001",
        )
    for step in sorted(kind.upcasters.keys() - steps):
        yield Error(
            f"{kind.name} is at version {kind.version}, so its upcaster from version {step} never runs.",
            hint="Raise `version` where the type is registered.",
            id="ledger.E002",
        )
    for name, field in descriptions.fields_of(kind).items():
        if field.personal and "null" not in field.types:
            yield Error(
                f"The personal field {name} of {kind.name} cannot be None, which is how it reads once erased.",
                id="ledger.E003",
            )
