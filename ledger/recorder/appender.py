"""The rules of a write, in the order that they apply. It all runs in one transaction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import msgspec

from ledger import db, entities, gates, registry
from ledger.aggregates import Aggregate, Fact
from ledger.db import locks
from ledger.errors import InvalidTransition, LedgerError, VersionConflict
from ledger.formats import canonical, limits
from ledger.formats.envelope import StoredEvent, audit_hash
from ledger.formats.ids import MAIN
from ledger.keys import ciphertext
from ledger.keys.vault import AGGREGATES_OWN, Vault
from ledger.recorder import idempotency, writer
from ledger.recorder.drafts import Draft
from ledger.recorder.receipts import Receipt
from ledger.state import state_tables
from ledger.store import heads
from ledger.store.heads import Head

_used_keys: ContextVar[set[str] | None] = ContextVar("used_data_keys", default=None)


class Guarded(db.LostRace):
    """An erasure, hold or sanction is under way. Try again."""

    guards: set[locks.Guard]


@contextmanager
def noting_keys() -> Iterator[set[str]]:
    """Collect the ids of the data keys that the block's writes encrypt under."""
    key_ids: set[str] = set()
    token = _used_keys.set(key_ids)
    try:
        yield key_ids
    finally:
        _used_keys.reset(token)


def append(drafts: Sequence[Draft]) -> list[Receipt]:
    _hold_forks([draft for draft in drafts if draft.fork_id != MAIN])
    key_ids: set[str] = set()
    receipts = _append(drafts, key_ids)
    # Last of all: an attempt that loses a race takes its new keys with it.
    if (noted := _used_keys.get()) is not None:
        noted.update(key_ids)
    return receipts


def _append(drafts: Sequence[Draft], key_ids: set[str]) -> list[Receipt]:
    locked = heads.lock({draft.stream for draft in drafts})
    # A small batch can change a thousand large posts, whose states would not fit in memory together.
    if len(locked) > 1 and sum(head.largest for head in locked.values()) > limits.READ_BYTES:
        half = len(drafts) // 2
        return _append(drafts[:half], key_ids) + _append(drafts[half:], key_ids)
    receipts = idempotency.first_receipts(drafts)
    fresh = [draft for draft in drafts if draft.index not in receipts]
    twins = idempotency.twins(fresh)
    fresh = [draft for draft in fresh if draft.index not in twins]
    if fresh:
        receipts |= _append_fresh(fresh, locked, key_ids)
        receipts |= {index: receipts[first].as_repeat() for index, first in twins.items()}
    return [receipts[draft.index] for draft in drafts]


def _append_fresh(drafts: list[Draft], locked: dict[bytes, Head], key_ids: set[str]) -> dict[int, Receipt]:
    chains: dict[bytes, Head] = {}
    for draft in drafts:
        if draft.stream not in chains:
            chains[draft.stream] = locked.get(draft.stream) or _new_head(draft)
    heads.inherit(chains.values())
    states = entities.at_heads(chains.values())
    written = [(draft, _decide(draft, chains[draft.stream], states)) for draft in drafts]
    _hold_guards(drafts)
    gates.enforce(drafts)
    key_ids |= _encrypt([(draft, event) for draft, event in written if draft.owners], chains)
    receipts = _store(written, chains, locked)
    state_tables.store(state for stream, state in states.items() if chains[stream].fork_id == MAIN)
    for draft in drafts:
        draft.state = None
    return receipts


def _hold_forks(forked: list[Draft]) -> None:
    held = heads.hold_forks({draft.fork_id for draft in forked}) if forked else ()
    for draft in forked:
        if draft.fork_id not in held:
            error = heads.NoSuchFork(field="fork_id")
            error.index = draft.index
            raise error


def _new_head(draft: Draft) -> Head:
    return Head(draft.stream, draft.fork_id, draft.aggregate_type, draft.aggregate_id)


def _decide(draft: Draft, head: Head, states: dict[bytes, Aggregate]) -> StoredEvent:
    """Check that the event can come next, and advance the head's version and the state."""
    if (draft.kind or draft.expected_version is not None) and (refusal := _out_of_turn(draft, head.version)):
        refusal.index = draft.index
        raise refusal
    event = writer.unchained(draft)
    event.aggregate_version = head.version = head.version + 1
    if draft.kind and (model := registry.model_of(draft.aggregate_type)):
        draft.state = states[draft.stream] = states.get(draft.stream) or model(id=draft.aggregate_id)
        draft.state.advance(
            Fact(draft.data, head.version, event.event_id, draft.actor_id, draft.occurred_at, draft.created_at)
        )
    if draft.kind or draft.subject_id or draft.metadata:
        draft.owners = _owners(draft)
    return event


def _out_of_turn(draft: Draft, version: int) -> LedgerError | None:
    if draft.expected_version not in (None, version):
        return VersionConflict(
            f"Expected version {draft.expected_version}, but the {draft.aggregate_type} is at version {version}.",
            field="expected_version",
            current_version=version,
        )
    if draft.kind and draft.kind.first not in (None, version == 0):
        problem = "already exists" if version else "has not been created"
        return InvalidTransition(f"The {draft.aggregate_type} {draft.aggregate_id} {problem}.", field="aggregate_id")
    return None


def _owners(draft: Draft) -> dict[str, str]:
    owners = {}
    for name, mark in draft.kind.personal.items() if draft.kind else ():
        if draft.fields.get(name) is not None:
            holder = draft.data if hasattr(draft.data, mark.of or "") else draft.state
            owners[name] = (mark.of and getattr(holder, mark.of)) or AGGREGATES_OWN
    if draft.subject_id:
        owners[ciphertext.WHOLE_PAYLOAD] = draft.subject_id
    if draft.metadata:
        # With no actor, it is taken to be about whoever the event is about.
        owners[ciphertext.METADATA] = draft.actor_id or next(iter(owners.values()), AGGREGATES_OWN)
    return owners | draft.source_owners if draft.source_owners else owners


def _hold_guards(drafts: list[Draft]) -> None:
    guards: set[locks.Guard] = set()
    for draft in drafts:
        if draft.owners:
            guards.update(locks.member(owner) for owner in draft.owners.values() if owner)
        # A gate may judge the actor, as when a member edits somebody else's post.
        if draft.actor_id and gates.watching(draft.event_type, False):
            guards.add(locks.member(draft.actor_id))
        if draft.state is not None:
            guards.update(draft.state.guards())
    # An exclusive holder may want our aggregates next. Waiting here would deadlock, so let go and wait first.
    if not locks.try_shared(guards):
        busy = Guarded()
        busy.guards = guards
        raise busy


def _encrypt(written: list[tuple[Draft, StoredEvent]], chains: dict[bytes, Head]) -> set[str]:
    """Gives the ids of the keys that it used."""
    vault = Vault()
    vault.load_live(
        {(chains[draft.stream].main_stream, owner) for draft, _ in written for owner in (draft.owners or {}).values()}
    )

    def sealed(draft: Draft, owner: str, name: str, plain: bytes) -> str:
        if draft.erased and name in draft.erased:
            return f"{draft.erased[name]}."
        return vault.encrypt(chains[draft.stream], owner, name, plain)

    for draft, event in written:
        owners = dict(draft.owners or {})
        if draft.metadata:
            event.metadata = sealed(
                draft, owners.pop(ciphertext.METADATA), ciphertext.METADATA, draft.metadata
            ).encode()
        if owners:
            fields: dict[str, Any] = (
                {ciphertext.WHOLE_PAYLOAD: msgspec.Raw(draft.plain)} if draft.subject_id else dict(draft.fields)
            )
            fields[ciphertext.MARK] = {
                name: sealed(draft, owner, name, canonical.encode(fields.pop(name))) for name, owner in owners.items()
            }
            event.payload = canonical.encode(fields)
    vault.save()
    return vault.used


def _store(
    written: list[tuple[Draft, StoredEvent]], chains: dict[bytes, Head], locked: dict[bytes, Head]
) -> dict[int, Receipt]:
    if len(written) == 1 and written[0][0].fork_id == MAIN:
        ((draft, event),) = written
        receipt = writer.write_one(draft, event, event.aggregate_version - 1)
        if receipt is None:
            raise db.LostRace
        return {draft.index: receipt}
    receipts = {}
    for draft, event in written:
        head = chains[event.stream]
        event.previous_hash = head.audit_hash
        event.audit_hash = head.audit_hash = audit_hash(event)
        head.largest = max(head.largest, len(event.payload) + len(event.metadata or b""))
        receipts[draft.index] = Receipt(
            event.event_id, event.aggregate_version, event.audit_hash.hex(), event.created_at
        )
    moved = [head for head in chains.values() if head.stream in locked]
    writer.write_many(written, moved, [head for head in chains.values() if head.stream not in locked])
    return receipts
