"""One event with no transaction around it, in at most two round trips.

It is decided on an unlocked read. One statement then takes the locks, and stores it only if all that was assumed still
holds. This path refuses nothing: whatever is in the way, the write goes to `appender`, which says why.
"""

from functools import cache

from ledger import db, gates, registry
from ledger.aggregates import Aggregate
from ledger.db import locks, units
from ledger.errors import Unavailable
from ledger.formats.envelope import StoredEvent
from ledger.formats.ids import MAIN
from ledger.keys.vault import Vault
from ledger.recorder import rules, writer
from ledger.recorder.drafts import Draft
from ledger.recorder.receipts import Receipt
from ledger.state import state_tables
from ledger.store.heads import Head

SQL = db.queries(__file__, "optimistic")


def append(draft: Draft) -> Receipt | None:
    if draft.fork_id != MAIN:
        return None
    is_bare = not (draft.kind or draft.subject_id or draft.metadata or gates.watching(draft.event_type, False))
    if db.in_transaction():
        return _append_in_transaction(draft) if is_bare else None
    try:
        return writer.write_one(draft) if is_bare else _append_as_assumed(draft)
    except db.LostRace:
        return None


def _append_in_transaction(draft: Draft) -> Receipt | None:
    """An event that needs nothing read first is one statement there too, unless the unit of work has guards to take."""
    if (unit := units.current()) and unit.guards:
        return None
    for each in units.enclosing():
        each.locked.pop(draft.stream, None)
    return writer.write_one(draft)


def _append_as_assumed(draft: Draft) -> Receipt | None:
    model = registry.model_of(draft.aggregate_type)
    if model and model.has_mirror():
        return None
    head, vault = rules.new_head(draft), Vault()
    states: dict[bytes, Aggregate] = {}
    try:
        row_version = None if draft.kind and draft.kind.first else _read(draft, model, head, states, vault)
        if model and head.version and not states:
            return None
        event = rules.decide(draft, head, states)
        needs = rules.needs([draft], {draft.stream: head})
        if not all(gate.only_if for gate in needs.gates):
            return None
        assumed = _assumed(event, needs, vault, model, row_version)
        rules.encrypt(draft, event, head, vault)
        beside = [*vault.inserts(), *state_tables.upserts(states.values())]
    except Unavailable:
        raise
    except Exception:
        # It may be a repeat, which an app's `apply` need not expect. A real error comes up again under locks.
        return None
    receipts = writer.write_few([(draft, event, head.version - 1)], beside, only_if=assumed)
    return receipts[0] if receipts else None


def _read(
    draft: Draft, model: type[Aggregate] | None, head: Head, states: dict[bytes, Aggregate], vault: Vault
) -> str | None:
    """Fill in the head's version, the state if it is in step, and the likely owners' keys. Gives the row's `xmin`."""
    table = state_tables.table(model) if model else None
    rows = db.rows(
        _reading(model), [draft.subject_id, draft.actor_id, draft.stream], hot=True, binary=not table or table.binary
    )
    if not rows:
        return None
    vault.keep_live([(draft.stream, *row[1:5]) for row in rows if row[2]])
    # A key is wrapped by the current master key, except during a rotation.
    head.version, vault.master_id = rows[0][0], rows[0][3]
    if not (table and rows[0][5]):
        return None
    if (state := table.from_db(rows[0][6:])).version == head.version:
        states[draft.stream] = state
    return rows[0][5]


def _assumed(
    event: StoredEvent, needs: rules.Needs, vault: Vault, model: type[Aggregate] | None, row_version: str | None
) -> db.Statement:
    """The condition: the same head and row, free guards, nothing for a gate to look into, and the same keys."""
    vault.master_id = vault.master_id or next(iter(vault.masters))
    seen = " ".join([vault.master_id, *filter(None, map(vault.live.get, needs.keys))])
    row = [event.aggregate_id, row_version] if row_version else []
    guarded = [
        locks.slots(needs.guards),
        list(needs.probes),
        [stream for stream, _ in needs.keys],
        [owner for _, owner in needs.keys],
    ]
    return _unchanged(model if row else None), [event.stream, event.aggregate_version - 1, *row, seen, *guarded]


@cache
def _reading(model: type[Aggregate] | None) -> str:
    columns = {field.attname: field.column for field in model._meta.fields} if model else {}
    author = f'state."{columns[model.content.author]}"' if model and model.content else "NULL"
    return SQL["read"].format(row=state_tables.table(model).sql["versioned"] if model else "SELECT", author=author)


@cache
def _unchanged(model: type[Aggregate] | None) -> str:
    return SQL["unchanged"].format(row=state_tables.table(model).sql["lock_version"] if model else "SELECT")
