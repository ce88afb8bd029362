"""Keeping erased what was erased, at the source or here."""

from collections.abc import Collection, Sequence

from django.db import transaction

from ledger import entities, erasure, reading, retention
from ledger.db import locks
from ledger.events import ERASED_MEMBER, KeysDestroyed
from ledger.formats.ids import new_id
from ledger.keys.vault import key_id_of
from ledger.models import DataKey
from ledger.operations.bundles import decryption, lines
from ledger.operations.bundles.scratch import SQL, Scratch
from ledger.operations.bundles.sources import Source
from ledger.recorder import WorkflowEvent, record
from ledger.recorder.drafts import Draft
from ledger.store import event_store

KEYS_AT_ONCE = 100


def owners_in(source: Source, events: Sequence[lines.Event]) -> set[str]:
    return {source.owner(key.owner) for line in events for key in (line.keys or {}).values() if key.owner}


def closed_here(source: Source, scratch: Scratch, member_ids: Collection[str]) -> set[str]:
    """The members who are erased here, whose data is therefore imported as erased.

    Members whom this bundle itself closes are left out: whatever it still has of theirs is under a hold.
    """

    def is_closed_by_bundle(member_id: str) -> bool:
        cause = next(reading.history(ERASED_MEMBER, member_id)).data.cause
        return cause == source.cause and bool(scratch.execute(SQL["has_closed_member"], (member_id,)).fetchone())

    return {member_id for member_id in erasure.erased_among(member_ids) if not is_closed_by_bundle(member_id)}


def close_member(source: Source, member_id: str) -> bool:
    """Close a member to new personal data. Gives False if they were closed already."""
    if entities.exists(ERASED_MEMBER, member_id):
        return False
    erasure.close_member(member_id, cause=source.cause)
    return True


def add_dead_keys(source: Source, drafts: Sequence[Draft]) -> None:
    """Record as destroyed the keys that the drafts' erased fields name. They never had a secret here."""
    keys = {
        key_id: DataKey(
            key_id=key_id,
            stream=draft.stream,
            aggregate_type=draft.aggregate_type,
            aggregate_id=draft.aggregate_id,
            owner=(draft.source_owners or {})[name],
            master_id="",
        )
        for draft in drafts
        for name, key_id in (draft.erased or {}).items()
    }
    for key_id in DataKey.objects.filter(key_id__in=keys).values_list("key_id", flat=True):
        del keys[key_id]
    if keys:
        (receipt,) = record(WorkflowEvent(new_id(), KeysDestroyed(sorted(keys), source.cause)))
        for key in keys.values():
            key.erased_at, key.erased_by = receipt.created_at, receipt.event_id
        DataKey.objects.bulk_create(keys.values())


def note_keys(scratch: Scratch, imported: dict[str, lines.Event]) -> None:
    """Note which local keys the source has since erased. `imported` has earlier imports' events, by local id."""
    for event_id, local in event_store.by_id([name for name, line in imported.items() if line.keys]).items():
        line, ours = imported[event_id], decryption.ciphertexts(local)
        for name, field in decryption.personal_fields(line.stored(), line.keys).items():
            scratch.execute(SQL["note_local_key"], (key_id_of(ours[name]), local.stream, field.value is None))


@transaction.atomic
def destroy(source: Source, key_ids: list[str]) -> tuple[int, int]:
    """Destroy the live keys that no hold here covers. Gives how many were destroyed, and how many are held."""
    keys = list(DataKey.objects.filter(key_id__in=key_ids, erased_at=None).defer("wrapped"))
    states = entities.find_all((key.aggregate_type, key.aggregate_id) for key in keys)
    members = [locks.member(key.owner) for key in keys if key.owner]
    locks.exclusive([*members, *(guard for state in states.values() for guard in state.guards())])
    free = {key.key_id for key in keys} - retention.held_keys(keys)
    return len(erasure.destroy_keys(free, cause=source.cause)), len(keys) - len(free)
