"""Destroying data keys, and rebuilding the state that they opened."""

from collections.abc import Collection, Iterator, Sequence

from django.db import transaction

from ledger import access, folding, gates, heads, locks, registry, retention, state_rows
from ledger.events import ERASED_MEMBER, DataErased, ErasedData, KeysDestroyed, MemberErased
from ledger.ids import new_id, stream_of
from ledger.models import DataKey
from ledger.recorder import WorkflowEvent, record
from ledger.recorder.drafts import Draft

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
        state_rows.store(folding.fold(with_state).values())
        for step in retention.erasure_steps:
            step(keys)
        _tell_the_platform(keys, cause)
    return keys


@transaction.atomic
def close_member(member_id: str, *, cause: str) -> None:
    """Deny a member's personal data from now on. It waits for the writes that are storing some."""
    locks.exclusive([locks.member(member_id)])
    if not is_closed(member_id):
        record(WorkflowEvent(member_id, MemberErased(cause)))
    for step in retention.member_steps:
        step(member_id)


def is_closed(member_id: str) -> bool:
    return heads.of(ERASED_MEMBER, member_id).version > 0


def _tell_the_platform(keys: Sequence[DataKey], cause: str) -> None:
    platform = access.RoleView(access.PLATFORM)
    erased = [
        ErasedData(key.aggregate_type, key.aggregate_id, key.owner or None)
        for key in keys
        if platform.has_perm(registry.read_permission(key.aggregate_type))
    ]
    for start in range(0, len(erased), NOTICE_ENTRIES):
        record(WorkflowEvent(new_id(), DataErased(erased[start : start + NOTICE_ENTRIES], cause)))


@gates.gate("erased_member", order=10, personal=True)
def deny_erased_members_data(drafts: Sequence[Draft]) -> Iterator[tuple[Draft, str]]:
    owners = {owner for draft in drafts for owner in (draft.owners or {}).values() if owner}
    marks = heads.among([stream_of(ERASED_MEMBER, owner) for owner in owners]).values()
    erased = {head.aggregate_id for head in marks if head.version}
    for draft in drafts if erased else ():
        if erased.intersection((draft.owners or {}).values()):
            yield draft, "The event holds personal data of a member who was erased."
