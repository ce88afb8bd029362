"""State from events: the one fold that the recorder, replay and time travel share."""

from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

import msgspec

from ledger import db, registry, schema
from ledger.aggregates import Aggregate, Fact
from ledger.errors import Damaged, FutureVersion
from ledger.formats import canonical, times
from ledger.keys import ciphertext
from ledger.keys.vault import Vault
from ledger.store import event_store
from ledger.store.heads import Head


def fold(
    heads: Sequence[Head], *, until: datetime | None = None, each_page: Callable[[], None] | None = None
) -> dict[bytes, Aggregate]:
    """The state of each aggregate at its head, by stream. Each must be of a type that has a model.

    With `until`, only the events whose effective time is not later count. Each aggregate must have begun by then.
    """
    models = registry.models()
    states = {head.stream: models[head.aggregate_type].blank(head.aggregate_id) for head in heads}
    kinds, prefix = registry.event_types, ciphertext.PREFIX
    for page in event_store.facts(heads):
        if each_page:
            each_page()
        vault = None
        for stream, event_type, schema_version, payload, version, event_id, actor_id, occurred_at, created_at in page:
            if until and times.effective(occurred_at, created_at) > until:
                continue
            kind = kinds.get(event_type)
            try:
                if kind and schema_version == kind.version and not payload.startswith(prefix):
                    data = kind.decode(payload)
                else:
                    data = _decoded(event_type, schema_version, payload, vault := vault or _keys_of(page))
            except msgspec.DecodeError:
                raise Damaged(f"The payload of event {event_id} does not decode. Run `modledger verify`.") from None
            states[stream].advance(Fact(data, version, event_id, actor_id, occurred_at, created_at))
    return states


def fold_to(head: Head, version: int, *, until: datetime | None = None) -> Aggregate:
    """The state just after one version."""
    return fold([msgspec.structs.replace(head, version=version)], until=until)[head.stream]


def version_at(head: Head, moment: datetime) -> int:
    """The highest version whose effective time is not after the moment, or 0 if the aggregate began later."""
    highest = 0
    for page in event_store.facts([head]):
        for _, _, _, _, version, _, _, occurred_at, created_at in page:
            if times.effective(occurred_at, created_at) <= moment:
                highest = version
            elif version == 1:
                return 0
    return highest


def _keys_of(page: list[db.Row]) -> Vault:
    vault, encrypted = Vault(), (row[3] for row in page if row[2] and row[3].startswith(ciphertext.PREFIX))
    vault.load(chain.from_iterable(map(ciphertext.key_ids_in, encrypted)))
    return vault


def _decoded(event_type: str, schema_version: int, payload: bytes, vault: Vault) -> Any:
    kind = registry.event_types.get(event_type)
    if kind is None:
        if schema_version:
            raise FutureVersion(f"This release does not know the stored event type {event_type}.")
        # Written while the aggregate type was still the platform's own.
        return None
    if schema_version and payload.startswith(ciphertext.PREFIX):
        fields, _ = ciphertext.decrypt_fields(payload, vault)
    else:
        fields = canonical.decode(payload)
    return schema.typed(kind, schema.upcast(kind, schema_version, fields))
