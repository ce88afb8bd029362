"""The stored tree: its checkpoints, and proofs from one read of O(log n) rows."""

from base64 import b64encode
from collections.abc import Sequence

from ledger import db
from ledger.errors import Damaged, Invalid
from ledger.formats import merkle
from ledger.formats.checkpoint import Checkpoint

SQL = db.queries(__file__, "tree")


def size() -> int:
    return db.rows(SQL["size"], hot=True)[0][0]


def latest_checkpoint() -> Checkpoint:
    """There always is one: a new log starts with a checkpoint of size 0."""
    rows = db.rows(SQL["latest_checkpoint"], hot=True)
    try:
        return Checkpoint.parse(rows[0][0])
    except (IndexError, Invalid):
        raise Damaged("The database holds no readable checkpoint. Run `modledger verify`.") from None


def frontier(tree_size: int) -> merkle.Frontier:
    return merkle.Frontier(tree_size, _peaks([(0, tree_size)])[0])


def root(tree_size: int) -> bytes:
    return frontier(tree_size).root()


def inclusion_proof(position: int, tree_size: int) -> list[bytes]:
    return roots(merkle.inclusion_ranges(position, tree_size))


def consistency_proof(old_size: int, tree_size: int) -> list[bytes]:
    return roots(merkle.consistency_ranges(old_size, tree_size))


def roots(ranges: Sequence[merkle.Range]) -> list[bytes]:
    return [merkle.root_of(peaks) for peaks in _peaks(ranges)]


def in_base64(hashes: Sequence[bytes]) -> list[str]:
    return [b64encode(digest).decode() for digest in hashes]


def _peaks(ranges: Sequence[merkle.Range]) -> list[list[bytes]]:
    subtrees = [merkle.full_subtrees(start, end) for start, end in ranges]
    positions = {last for group in subtrees for _, last in group}
    rows = db.rows(SQL["nodes"], [list(positions)]) if positions else []
    if len(rows) < len(positions):
        raise Damaged("The log has a gap. Run `modledger verify`.")
    by_height = {position: merkle.leaf_hash(audit_hash) + nodes for position, audit_hash, nodes in rows}
    return [[by_height[last][32 * height : 32 * height + 32] for height, last in group] for group in subtrees]
