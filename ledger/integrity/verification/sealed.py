"""The sealed log, position by position: events against their chains, the tree, and every checkpoint.

A range grows the tree from the stored hashes before it, which the ranges before it check.
"""

from collections import defaultdict
from collections.abc import Iterator

import msgspec

from ledger import db
from ledger.errors import Damaged, Invalid
from ledger.formats import merkle
from ledger.formats.checkpoint import Checkpoint
from ledger.formats.envelope import NO_HASH, StoredEvent
from ledger.integrity.verification import rounds
from ledger.integrity.verification.events import check_keys, check_own_hash
from ledger.integrity.verification.findings import Finding, Kind
from ledger.jobs import ranges
from ledger.jobs.models import Job, Range
from ledger.keys import keyring
from ledger.log import checkpoint_copies, tree
from ledger.models import EventKind, LogEntry, SignedCheckpoint
from ledger.store import event_store

SQL = db.queries(__file__, "sealed")
RANGE = 2500


class Leaf(msgspec.Struct, gc=False):
    position: int
    version: int
    kind: int
    stream: bytes
    audit_hash: bytes
    nodes: bytes


_NO_LEAF = Leaf(-1, 0, 0, b"", NO_HASH, b"")


def plan(job: Job) -> Iterator[ranges.Cursor]:
    for start, end in rounds.scope(job).positions:
        for cursor in ranges.spans(start, end, RANGE) if start < end else [{"start": start, "end": end}]:
            yield cursor | {"opens": cursor["start"] == start}


def check_batch(job: Job, part: Range) -> bool:
    start, stop = part.cursor["start"], part.cursor["end"]
    if start == 0 and (given := job.params.get("checkpoint")):
        _check_signature(Checkpoint.parse(given))
        _check_not_abandoned(Checkpoint.parse(given))
    end = min(event_store.page_end(start, stop - start), stop)
    # A checkpoint of just `start` events belongs to the batch before, if there is one.
    due = _checkpoints_due(job, start if part.cursor.pop("opens", False) else start + 1, end)
    frontier, (events, missing) = _frontier(start), _events(start, end)
    try:
        _check_events(part, events, frontier, due)
    finally:
        # A missing key before whatever else was found is the first damage.
        check_keys(events[: frontier.size - start])
    part.done, part.cursor["start"] = part.done + frontier.size - start, frontier.size
    if missing or frontier.size < end or start == end < stop:
        raise _missing_finding(frontier.size)
    return end == stop


def unsigned(job: Job, part: Range) -> Finding | None:
    """On merging a range: the damage that begins at the last sound checkpoint, which may be in an earlier range."""
    vouched = job.cursor["vouched"] = part.result.get("vouched", job.cursor.get("vouched", 0))
    if (size := part.result.get("contradicted")) is not None and part.result["damage"]["kind"] == "rewritten":
        message = f"The events at positions {vouched} to {size - 1} are not those that were signed for."
        return _finding_at(vouched, "rewritten", message)
    if part.stage == "end" and vouched < rounds.scope(job).size:
        return _finding_at(vouched, "bad_signature", "No checkpoint covers it.")
    return None


def _frontier(start: int) -> merkle.Frontier:
    try:
        return tree.frontier(start)
    except Damaged:
        raise Finding("deleted", "A leaf of the tree before this position is gone.", position=start) from None


def _check_events(
    part: Range, events: list[StoredEvent], frontier: merkle.Frontier, due: dict[int, list[Checkpoint]]
) -> None:
    """Add each to the frontier, as far as the leaves have no gap."""
    start = frontier.size
    leaves = [Leaf(*row) for row in db.rows(SQL["leaves"], [start, start + len(events)])]
    kinds = {
        kind.id: (kind.aggregate_type, kind.event_type)
        for kind in EventKind.objects.filter(id__in={leaf.kind for leaf in leaves})
    }
    _check_checkpoints(part, due.get(start, []), frontier)
    latest = _latest_before(start, leaves)
    for leaf, event in zip(leaves, events, strict=False):
        if leaf.position != frontier.size:
            break
        _check_event(event, leaf, latest.get(leaf.stream, _NO_LEAF))
        latest[leaf.stream] = leaf
        if kinds.get(leaf.kind) != (event.aggregate_type, event.event_type):
            raise Finding.about(event, "altered", "The log's index has another type for it.")
        if frontier.append(leaf.audit_hash) != leaf.nodes:
            raise _tree_finding(leaf)
        if frontier.size in due:
            _check_checkpoints(part, due[frontier.size], frontier)


def _events(start: int, end: int) -> tuple[list[StoredEvent], bool]:
    """The events up to the first that is missing, and whether one is."""
    try:
        return event_store.at_positions(range(start, end)), False
    except event_store.MissingEvent as missing:
        return event_store.at_positions(range(start, missing.position)), True


def _latest_before(start: int, leaves: list[Leaf]) -> dict[bytes, Leaf]:
    """For each chain that a batch continues, the leaf of the version before, if an earlier batch held it."""
    firsts = {leaf.stream: leaf.version for leaf in reversed(leaves)}
    wanted = {stream: version - 1 for stream, version in firsts.items() if version > 1}
    return {row[3]: Leaf(*row) for row in db.rows(SQL["leaves_of"], [list(wanted), list(wanted.values()), start])}


def _check_event(event: StoredEvent, leaf: Leaf, before: Leaf) -> None:
    if event.audit_hash != leaf.audit_hash or event.aggregate_version != leaf.version or event.stream != leaf.stream:
        _check_not_swapped(event, leaf)
        check_own_hash(event)
        raise Finding.about(event, "rewritten", "It gives its own hash, but that is not what was sealed.")
    check_own_hash(event)
    if before.version != leaf.version - 1:
        raise Finding.about(
            event, "reordered", f"It is not sealed next after version {leaf.version - 1} of its aggregate."
        )
    if event.previous_hash != before.audit_hash:
        raise Finding.about(event, "rewritten", "It does not chain from the version before it.")


def _check_not_swapped(event: StoredEvent, leaf: Leaf) -> None:
    other = (
        LogEntry.objects.filter(stream=event.stream, aggregate_version=event.aggregate_version)
        .exclude(position=leaf.position)
        .first()
    )
    # If only this event claims the other's place, it is a changed column and no swap.
    if other and db.rows(SQL["claims_place"], [other.event_id, leaf.stream, leaf.version]):
        raise Finding.about(event, "reordered", f"It has swapped places with the event at position {other.position}.")


def _tree_finding(leaf: Leaf) -> Finding:
    """A leaf's nodes cover those before it, so the damage is at it, or at its left sibling."""
    heights = (leaf.position ^ leaf.position + 1).bit_length() - 1
    message = f"The tree's stored hashes at position {leaf.position} do not fit its leaves: one was replaced or moved."
    if len(leaf.nodes) != 32 * heights:
        return _finding_at(leaf.position, "reordered", message)
    return _finding_at(leaf.position - leaf.position % 2, "rewritten", message)


def _missing_finding(position: int) -> Finding:
    # Which event took its place, if its id is the column that changed.
    if renamed := db.rows(SQL["in_place_of"], [position]):
        return _finding_at(position, "altered", f"Its id was changed to {renamed[0][0]}.")
    if db.rows(SQL["any_event_after"], [position]):
        return _finding_at(position, "deleted", "It was sealed, and is gone.")
    return _finding_at(position, "truncated", "The tail is cut off: this event and all after it are deleted.")


def _checkpoints_due(job: Job, first: int, end: int) -> dict[int, list[Checkpoint]]:
    """By size, the checkpoints of `first` to `end` events: the database's, the copies, and the caller's."""
    notes = set(SignedCheckpoint.objects.filter(size__range=(first, end)).values_list("note", flat=True))
    notes.update(copy.note for copy in checkpoint_copies.of_sizes(_origin(), first, end))
    notes.update(checkpoint.note for checkpoint in _outside(job))
    due = defaultdict(list)
    for note in sorted(notes):
        try:
            checkpoint = Checkpoint.parse(note)
        except Invalid:
            raise Finding("bad_signature", "A stored checkpoint is not readable.", position=max(first - 1, 0)) from None
        if first <= checkpoint.size <= end:
            due[checkpoint.size].append(checkpoint)
    return due


def _check_checkpoints(part: Range, checkpoints: list[Checkpoint], frontier: merkle.Frontier) -> None:
    for checkpoint in checkpoints:
        _check_signature(checkpoint)
        if checkpoint.root != frontier.root():
            part.result["contradicted"] = frontier.size
            raise Finding("rewritten", "The events are not those that were signed for.")
        part.result["vouched"] = frontier.size


def _check_not_abandoned(checkpoint: Checkpoint) -> None:
    """Report a checkpoint of a retired origin that covers more events than the database kept of that origin."""
    if checkpoint.origin == tree.latest_checkpoint().origin:
        return
    of_origin = SignedCheckpoint.objects.filter(note__startswith=f"{checkpoint.origin}\n")
    last = of_origin.order_by("-size").first()
    if last and last.size < checkpoint.size:
        raise Finding(
            "truncated",
            f"The checkpoint covers {checkpoint.size} events of the retired origin {checkpoint.origin}. "
            f"Only the first {last.size} survive: the event ledger.loss_accepted records the loss of the others.",
            position=last.size,
        )


def _check_signature(checkpoint: Checkpoint) -> None:
    if not checkpoint.is_signed_by(keyring.verifiers()):
        raise Finding(
            "bad_signature", f"The checkpoint of size {checkpoint.size} is not signed by this installation's key."
        )


def check_end(job: Job, part: Range) -> bool:
    """What was signed beyond the events that were checked must have grown from them."""
    scope = rounds.scope(job)
    # Read before the size: the relay may be sealing, and whatever it has signed is in the log by then.
    signed = [
        *_outside(job),
        *map(Checkpoint.parse, SignedCheckpoint.objects.order_by("-id").values_list("note", flat=True)[:1]),
    ]
    size = tree.size()
    for checkpoint in signed:
        _check_signature(checkpoint)
        if checkpoint.size > size:
            message = (
                f"The tail is cut off: the log ends here, but a checkpoint for {checkpoint.size} events was signed."
            )
            raise Finding("truncated", message, position=size)
        for _, end in scope.positions:
            if checkpoint.size > end and not _has_grown_from(checkpoint, end):
                raise Finding("rewritten", "The events from here on are not those that were signed for.", position=end)
    return True


def _has_grown_from(checkpoint: Checkpoint, size: int) -> bool:
    proof = tree.consistency_proof(size, checkpoint.size)
    return merkle.is_consistent(size, checkpoint.size, proof, tree.root(size), checkpoint.root)


def _outside(job: Job) -> list[Checkpoint]:
    given = job.params.get("checkpoint")
    return [
        checkpoint
        for checkpoint in (checkpoint_copies.latest(_origin()), given and Checkpoint.parse(given))
        if checkpoint
    ]


def _origin() -> str:
    return keyring.signer().verifier.name


def _finding_at(position: int, kind: Kind, message: str) -> Finding:
    event_id = LogEntry.objects.filter(position=position).values_list("event_id", flat=True).first()
    return Finding(kind, message, event_id=str(event_id) if event_id else None, position=position)
