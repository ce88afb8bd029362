"""The relay: committed outbox entries get gap-free positions, join the tree, and are signed for.

It takes whichever entries are visible, so a slow commit is sealed late and never skipped. An aggregate's
entries are numbered under its lock, so their ids are in the order of its versions.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Event
from time import monotonic

from django.db import InternalError, connection, transaction

from ledger import db
from ledger.db import locks
from ledger.errors import Damaged, LedgerError
from ledger.formats import merkle
from ledger.formats.checkpoint import Checkpoint
from ledger.formats.envelope import StoredEvent, chain_hash, envelope_bytes
from ledger.formats.ids import uuid_bytes
from ledger.keys import keyring
from ledger.log import checkpoint_copies, event_counts, tree
from ledger.runtime import heartbeats
from ledger.runtime.conf import options
from ledger.runtime.hooks import Hook
from ledger.store.event_store import EVENT_COLUMNS

# The database hashes the payloads, so that a batch of large events stays small here.
_WITHOUT_BYTES = EVENT_COLUMNS.replace("event.payload, event.metadata", "''::bytea, NULL::bytea")
SQL = db.queries(__file__, "relay", event=_WITHOUT_BYTES)
BATCH = 5000
POLL_SECONDS = 0.025
# With nothing to seal for a while it looks less often, which is most of what an idle installation costs.
IDLE_AFTER_SECONDS, IDLE_POLL_SECONDS = 2, 0.1
# So it does after sealing this many at once: forty checkpoints a second would take a third of a core from the writers.
BUSY_EVENTS = 10
WAY_OUT = "Restore a newer backup, or run `modledger accept_loss`."
_LOG_TYPES = ("int8", "bytea", "int4", "int4", "int4", "bytea", "bytea", "bytea", "int4")

logger = logging.getLogger(__name__)

# Called in the sealing transaction with the newly sealed events, which have positions and no payloads.
on_seal: Hook[Callable[[Sequence[StoredEvent]], None]] = Hook()


def seal() -> int:
    """Seal what is waiting now, and give the number of events."""
    total = 0
    while (sealed := seal_batch()) == BATCH:
        total += sealed
    return total + sealed


def seal_batch() -> int:
    if not db.rows(SQL["any_waiting"], hot=True)[0][0]:
        return 0
    with _turn():
        frontier = trusted_frontier()
        waiting = db.rows(SQL["waiting"], [BATCH])
        sound, damage = _sound_start(waiting)
        if sound:
            _seal(sound, frontier)
    if sound and not db.in_transaction():
        checkpoint_copies.catch_up(keyring.signer().verifier.name)
    if damage:
        raise damage
    return len(sound)


def trusted_frontier() -> merkle.Frontier:
    """The tree's frontier. Raises `Damaged` unless the stored tree agrees with the latest checkpoint and its copy."""
    origin = keyring.signer().verifier.name
    copied = checkpoint_copies.latest(origin)
    latest = tree.latest_checkpoint()
    if copied and copied.size > latest.size:
        raise Damaged(
            f"The database holds {latest.size:,} sealed events, but a checkpoint for {copied.size:,} was signed. "
            f"It was rolled back or cut short, so nothing more is signed. {WAY_OUT}"
        )
    frontier = tree.frontier(latest.size)
    if not latest.is_signed_by(keyring.verifiers()):
        raise Damaged("The latest checkpoint is not signed by this installation's key, so nothing more is signed.")
    if latest.origin != origin:
        raise Damaged(
            f"The database's log has the retired origin {latest.origin}, so nothing more is signed. {WAY_OUT}"
        )
    if (
        frontier.root() != latest.root
        or tree.size() != latest.size
        or (copied and copied != latest and tree.root(copied.size) != copied.root)
    ):
        raise Damaged(
            "The stored tree contradicts a signed checkpoint, so nothing more is signed. Run `modledger verify`."
        )
    return frontier


def check() -> None:
    """Raise `Damaged` if the relay would refuse to sign."""
    with _turn():
        trusted_frontier()


def publish(size: int, root: bytes) -> None:
    db.rows(SQL["publish"], [size, Checkpoint.signed(keyring.signer(), size, root).note], hot=True)


def run(stop: Event) -> None:
    """Seal until told to stop. Damage and outages are reported and tried again."""
    reported, next_beat, idle_at = None, 0.0, 0.0
    while not stop.is_set():
        problem, due = "", monotonic() >= next_beat
        try:
            if due:
                check()
                checkpoint_copies.catch_up(keyring.signer().verifier.name)
            if sealed := seal():
                idle_at = 0 if sealed >= BUSY_EVENTS else monotonic() + IDLE_AFTER_SECONDS
        # PostgreSQL reports damage to its own files as an InternalError.
        except (LedgerError, OSError, InternalError, *db.OUTAGES) as error:
            problem = str(error).partition("\n")[0]
            connection.close_if_unusable_or_obsolete()
        if problem and problem != reported:
            logger.error("The relay is not sealing: %s", problem)
        if due or problem != reported:
            heartbeats.beat("relay", problem)
            next_beat = 0.0 if problem else monotonic() + heartbeats.INTERVAL_SECONDS
        reported = problem
        stop.wait(1 if problem else POLL_SECONDS if monotonic() < idle_at else IDLE_POLL_SECONDS)


@contextmanager
def _turn() -> Iterator[None]:
    """A transaction under the relays' lock. It times out, so that a frozen relay cannot block the others."""
    is_own = not db.in_transaction()
    with transaction.atomic():
        if is_own:
            db.bound_transaction(options.lease_seconds)
        locks.serialize("relay")
        yield


def _sound_start(waiting: list[db.Row]) -> tuple[list[tuple[int, int, int, StoredEvent]], Damaged | None]:
    """The entries up to the first whose event does not give its own hash."""
    sound: list[tuple[int, int, int, StoredEvent]] = []
    for entry_id, partition, event_id, size, digests, *columns in waiting:
        event = StoredEvent(*columns)
        if digests is None or event.audit_hash != chain_hash(
            event.previous_hash, event.aggregate_version, digests + envelope_bytes(event)
        ):
            return sound, Damaged(f"The event {event_id} was changed or deleted before it was sealed.")
        sound.append((entry_id, partition, size, event))
    return sound, None


def _seal(sound: list[tuple[int, int, int, StoredEvent]], frontier: merkle.Frontier) -> None:
    events = [event for _, _, _, event in sound]
    kind_ids = event_counts.ids_for({(event.aggregate_type, event.event_type) for event in events})
    leaves = []
    for _, partition, size, event in sound:
        event.position = frontier.size
        kind, nodes = kind_ids[event.aggregate_type, event.event_type], frontier.append(event.audit_hash)
        leaves.append(
            (
                event.position,
                uuid_bytes(event.event_id),
                event.aggregate_version,
                kind,
                size,
                event.stream,
                event.audit_hash,
                nodes,
                partition,
            )
        )
    db.copy(SQL["copy_leaves"], _LOG_TYPES, leaves)
    db.rows(SQL["done"], ["{" + ",".join([str(entry_id) for entry_id, _, _, _ in sound]) + "}"])
    event_counts.count(events, kind_ids)
    publish(frontier.size, frontier.root())
    for listener in on_seal:
        listener(events)
