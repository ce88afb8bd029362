"""A write under locks: its steps in order, all in one transaction."""

from collections.abc import Iterator, Sequence
from copy import copy

from django.db import transaction

from ledger import db, entities, gates, registry
from ledger.aggregates import Aggregate
from ledger.db import units
from ledger.db.units import Unit
from ledger.formats import limits
from ledger.formats.envelope import StoredEvent, audit_hash
from ledger.formats.ids import MAIN
from ledger.keys.vault import Vault
from ledger.recorder import guarded, idempotency, rules, writer
from ledger.recorder.drafts import Draft
from ledger.recorder.receipts import Receipt
from ledger.state import state_tables
from ledger.store import heads
from ledger.store.heads import Head

# A write of up to this many events is one statement, and leaves its states with the unit of work.
FEW = 8


def append(drafts: Sequence[Draft], unit: Unit) -> list[Receipt]:
    _hold_forks([draft for draft in drafts if draft.fork_id != MAIN])
    rows = _lock(drafts, unit)
    # A small batch can change a thousand large posts, whose states would not fit in memory together.
    is_large = len(rows) > 1 and sum(head.largest for head, _ in rows) > limits.READ_BYTES
    # A post that follows a merge into a suspended account must find the merge stored.
    if is_large or any(draft.kind and draft.kind.payload.gates_read_it for draft in drafts[:-1]):
        half = len(drafts) // 2
        del rows
        # One savepoint, however often it is halved: a refusal in the second half undoes the first.
        with transaction.atomic(savepoint=units.current() is unit):
            return append(drafts[:half], unit) + append(drafts[half:], unit)
    existing = {head.stream for head, _ in rows if head.version}
    receipts = idempotency.first_receipts([one for one in drafts if not one.self_keyed or one.stream in existing])
    fresh = [draft for draft in drafts if draft.index not in receipts]
    twins = idempotency.twins(fresh)
    fresh = [draft for draft in fresh if draft.index not in twins]
    if fresh:
        receipts |= _append_fresh(fresh, rows, unit)
        receipts |= {index: receipts[first].as_repeat() for index, first in twins.items()}
    return [receipts[draft.index] for draft in drafts]


def _lock(drafts: Sequence[Draft], unit: Unit) -> list[tuple[Head, Aggregate | None]]:
    """The heads of those that exist, with the rows of those that are small."""
    types = {draft.stream: draft.aggregate_type for draft in drafts}
    held = [unit.locked[stream] for stream in types if stream in unit.locked]
    rows = [(copy(head), state and state.copy()) for head, state in held]
    if wanted := [stream for stream in types if stream not in unit.locked]:
        rows += state_tables.load_with_heads(
            heads.selecting(wanted, lock=True),
            registry.models_of(types[stream] for stream in wanted),
            locking=True,
            hot=len(wanted) == 1,
            largest=limits.READ_BYTES // len(wanted),
        )
    return rows


def _append_fresh(drafts: list[Draft], rows: list[tuple[Head, Aggregate | None]], unit: Unit) -> dict[int, Receipt]:
    locked = {head.stream: (head, state) for head, state in rows}
    chains: dict[bytes, Head] = {}
    for draft in drafts:
        if draft.stream not in chains:
            chains[draft.stream] = locked[draft.stream][0] if draft.stream in locked else rules.new_head(draft)
    heads.inherit(chains.values())
    states = entities.in_step([locked.get(stream, (head, None)) for stream, head in chains.items() if head.version])
    written = [(draft, rules.decide(draft, chains[draft.stream], states)) for draft in drafts]
    vault = _pass_gates(rules.needs(drafts, chains), unit)
    is_few = len(drafts) <= FEW and all(draft.fork_id == MAIN for draft in drafts)
    # Even a caller who catches the error must not commit events without their keys and rows.
    with transaction.mark_for_rollback_on_error():
        receipts = (_store_few if is_few else _store_many)(written, chains, states, vault)
    if is_few and units.current() is unit:
        unit.locked.update((stream, (head, states.get(stream))) for stream, head in chains.items())
    for each in units.enclosing():
        each.key_ids |= vault.used
    for draft in drafts:
        draft.state = None
    return receipts


def _hold_forks(forked: list[Draft]) -> None:
    held = heads.hold_forks({draft.fork_id for draft in forked}) if forked else ()
    for draft in forked:
        if draft.fork_id not in held:
            raise heads.NoSuchFork(field="fork_id", index=draft.index)


def _pass_gates(needs: rules.Needs, unit: Unit) -> Vault:
    """Take the guards, ask the gates, and give a vault with the owners' keys."""
    guards, watched, probes, keys = needs
    guards |= unit.guards
    found, vault = guarded.read(guards, probes, keys) if guards or probes or keys else (set(), Vault())
    gates.enforce(watched, found)
    return vault


def _store_few(
    written: list[tuple[Draft, StoredEvent]], chains: dict[bytes, Head], states: dict[bytes, Aggregate], vault: Vault
) -> dict[int, Receipt]:
    for draft, event in written:
        rules.encrypt(draft, event, chains[event.stream], vault)
    events = [(draft, event, event.aggregate_version - 1) for draft, event in written]
    answers = writer.write_few(events, [*vault.inserts(), *state_tables.upserts(states.values())])
    if not answers:
        raise db.LostRace
    receipts = {}
    for (draft, event), receipt in zip(written, answers, strict=True):
        _move(chains[event.stream], event, bytes.fromhex(receipt.audit_hash))
        receipts[draft.index] = receipt
    state_tables.after_store(states.values())
    return receipts


def _store_many(
    written: list[tuple[Draft, StoredEvent]], chains: dict[bytes, Head], states: dict[bytes, Aggregate], vault: Vault
) -> dict[int, Receipt]:
    writer.write_many(_chained(written, chains, vault))
    vault.save()
    state_tables.store([state for stream, state in states.items() if chains[stream].fork_id == MAIN])
    return {draft.index: Receipt.of(event) for draft, event in written}


def _chained(
    written: list[tuple[Draft, StoredEvent]], chains: dict[bytes, Head], vault: Vault
) -> Iterator[tuple[Draft, StoredEvent]]:
    """Encrypted and hashed one at a time, while PostgreSQL stores those before."""
    for draft, event in written:
        head = chains[event.stream]
        rules.encrypt(draft, event, head, vault)
        event.previous_hash = head.audit_hash
        _move(head, event, audit_hash(event))
        yield draft, event


def _move(head: Head, event: StoredEvent, own_hash: bytes) -> None:
    event.audit_hash = head.audit_hash = own_hash
    head.largest = max(head.largest, len(event.payload) + len(event.metadata or b""))
