"""Erasing personal data: destroying its keys, and rebuilding the state that they opened."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from django.db import transaction

from ledger import access, entities, gates, registry, retention
from ledger.db import locks, units
from ledger.erasure import journal
from ledger.events import ERASED_MEMBER, DataErased, ErasedData, KeysDestroyed, MemberErased
from ledger.formats.ids import new_id, stream_of
from ledger.models import DataKey
from ledger.recorder import WorkflowEvent, guarded, record
from ledger.recorder.drafts import Draft
from ledger.state import projection, state_tables
from ledger.store import heads

# Shared by every transaction that destroys keys, so that a scrub can wait for them.
DESTROYING_KEYS = "destroying keys"
NOTICE_ENTRIES = 100


@transaction.atomic
def destroy_keys(key_ids: Collection[str], *, cause: str) -> list[DataKey]:
    """Destroy some hundreds of keys, and give those that were still live.

    The caller first locks their members and threads exclusively, and checks holds. Each aggregate's own lock
    is taken here, so no write or replay can store the text again from a key that it read earlier.
    """
    locks.share(DESTROYING_KEYS)
    live = DataKey.objects.filter(key_id__in=key_ids, erased_at=None).defer("wrapped").order_by("key_id")
    locked = heads.claim(live.values_list("aggregate_type", "aggregate_id"))
    keys = list(live)
    if keys:
        destroyed = KeysDestroyed(key_ids=[key.key_id for key in keys], cause=cause)
        (receipt,) = record(WorkflowEvent(new_id(), destroyed))
        live.update(wrapped=None, erased_at=receipt.created_at, erased_by=receipt.event_id)
        with_state = [head for head in locked.values() if head.version and registry.model_of(head.aggregate_type)]
        state_tables.store(projection.fold(with_state).values())
        for step in retention.erasure_steps:
            step(keys)
        journal.note(key_ids=destroyed.key_ids)
        _tell_the_platform(keys, cause)
    return keys


@transaction.atomic
def close_member(member_id: str, *, cause: str) -> None:
    """Deny a member's personal data from now on. It waits for the writes that are storing some."""
    locks.exclusive([locks.member(member_id)])
    if not is_member_erased(member_id):
        record(WorkflowEvent(member_id, MemberErased(cause)))
    for step in retention.member_steps:
        step(member_id)
    journal.note(member_id=member_id)


def erased_among(member_ids: Iterable[str | None]) -> set[str]:
    """Those of the members who are erased. In a unit of work, none of the others can be erased until it ends."""
    marks = {stream_of(ERASED_MEMBER, member_id): member_id for member_id in member_ids if member_id}
    if marks and units.current():
        return {marks[mark] for mark in guarded.read(set(map(locks.member, marks.values())), marks).found}
    return entities.existing(ERASED_MEMBER, marks.values())


def is_member_erased(member_id: str) -> bool:
    return bool(erased_among([member_id]))


def unless_erased(member_id: str | None, text: str | None) -> str | None:
    """The text, or None if the member is erased, so that a step goes on without it and is not denied."""
    return None if text and erased_among([member_id]) else text


def _tell_the_platform(keys: Sequence[DataKey], cause: str) -> None:
    platform = access.RoleView(access.PLATFORM)
    erased = [
        ErasedData(key.aggregate_type, key.aggregate_id, key.owner or None)
        for key in keys
        if platform.has_perm(registry.read_permission(key.aggregate_type))
    ]
    for start in range(0, len(erased), NOTICE_ENTRIES):
        record(WorkflowEvent(new_id(), DataErased(erased[start : start + NOTICE_ENTRIES], cause)))


@gates.gate(
    "erased_member",
    order=10,
    personal=True,
    only_if=lambda draft: [stream_of(ERASED_MEMBER, owner) for owner in (draft.owners or {}).values()],
)
def deny_erased_members_data(drafts: Sequence[Draft]) -> Iterator[tuple[Draft, str]]:
    erased = erased_among(owner for draft in drafts for owner in (draft.owners or {}).values())
    for draft in drafts:
        if erased.intersection((draft.owners or {}).values()):
            yield draft, "The event holds personal data of a member who was erased."
