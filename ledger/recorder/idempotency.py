"""Telling a repeated request from another one with the same key.

The comparison decrypts the first event and passes over what is erased. No digest of personal text is stored.
"""

from collections.abc import Sequence

from ledger import db, reading
from ledger.errors import Damaged, IdempotencyConflict
from ledger.formats import canonical, limits
from ledger.formats.envelope import StoredEvent
from ledger.keys.ciphertext import METADATA, WHOLE_PAYLOAD
from ledger.recorder.drafts import COMPARED, Draft
from ledger.recorder.receipts import Receipt
from ledger.store import event_store

SQL = db.queries(__file__, "idempotency")
_IDENTITY = ("event_type", "aggregate_type", "aggregate_id")


def first_receipts(drafts: Sequence[Draft]) -> dict[int, Receipt]:
    """By index, the receipts of the drafts that are recorded already."""
    keyed = [draft for draft in drafts if draft.key_hash]
    if not keyed:
        return {}
    if len(keyed) == 1:
        rows = db.rows(SQL["one"], [keyed[0].key_hash], hot=True)
    else:
        rows = db.rows(SQL["many"], [[draft.key_hash for draft in keyed]])
    used = {key_hash: (given, event_id) for key_hash, given, _, event_id in rows}
    repeats = [(draft, *used[draft.key_hash]) for draft in keyed if draft.key_hash in used]
    sizes = {key_hash: size for key_hash, _, size, _ in rows}
    receipts = {}
    for page in limits.in_pages(repeats, size=lambda repeat: sizes[repeat[0].key_hash]):
        stored = event_store.by_id([event_id for _, _, event_id in page])
        events = {event.stored.event_id: event for event in reading.opened(list(stored.values()), parse=False)}
        for draft, given, event_id in page:
            if (first := events.get(event_id)) is None:
                raise Damaged(f"The event {event_id} is missing. Run `modledger verify`.")
            if not (_same_envelope(draft, first.stored, given) and _same_content(draft, first)):
                raise IdempotencyConflict(field="idempotency_key", index=draft.index)
            receipts[draft.index] = Receipt.of(first.stored).as_repeat()
    return receipts


def twins(drafts: Sequence[Draft]) -> dict[int, int]:
    """For each draft that repeats an earlier one of the same batch, that one's index."""
    firsts: dict[bytes, Draft] = {}
    found = {}
    for draft in drafts:
        if draft.key_hash and (first := firsts.setdefault(draft.key_hash, draft)) is not draft:
            same_content = (draft.plain, draft.metadata) == (first.plain, first.metadata)
            if not (same_content and _same_envelope(draft, first, first.given)):
                raise IdempotencyConflict(field="idempotency_key", index=draft.index)
            found[draft.index] = first.index
    return found


def _same_envelope(draft: Draft, first: Draft | StoredEvent, given: int) -> bool:
    supplied = [name for bit, name in enumerate(COMPARED) if given >> bit & 1]
    # A subject that the caller did not supply is not part of the request.
    same_subject = draft.subject_id == first.subject_id or (draft.subject_is_default and first.subject_id is None)
    return (
        same_subject
        and draft.given == given
        and all(getattr(draft, name) == getattr(first, name) for name in (*_IDENTITY, *supplied))
    )


def _same_content(draft: Draft, first: reading.Event) -> bool:
    if METADATA not in first.erased and not canonical.same(draft.metadata or b"null", canonical.encode(first.metadata)):
        return False
    if first.payload is None:
        return WHOLE_PAYLOAD in first.erased
    if draft.kind is None:
        return canonical.same(draft.plain, canonical.encode(first.payload))
    # Through the payload's class, so that a field added since with a default makes no difference.
    ours, theirs = draft.data, first.data
    # An upcaster may have renamed an erased field, so pass over whichever personal ones read as erased.
    names = [
        name
        for name in draft.kind.field_names
        if not (first.erased and name in draft.kind.personal and _is_gone(first, name))
    ]
    return all(getattr(ours, name) == getattr(theirs, name) for name in names)


def _is_gone(first: reading.Event, name: str) -> bool:
    upcast = first.kind is not None and first.stored.schema_version < first.kind.version
    return name in first.erased or (upcast and getattr(first.data, name) is None)
