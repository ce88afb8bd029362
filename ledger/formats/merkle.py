"""The RFC 6962 Merkle tree, with no storage: which ranges a proof needs, and how one is checked."""

from collections.abc import Sequence
from hashlib import sha256

EMPTY_ROOT = sha256().digest()
# The leaves from the first number up to, but not including, the second.
Range = tuple[int, int]


def leaf_hash(data: bytes) -> bytes:
    return sha256(b"\0" + data).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def root_of(peaks: Sequence[bytes]) -> bytes:
    """The root over adjacent full subtrees, the largest first."""
    root = peaks[-1] if peaks else EMPTY_ROOT
    for peak in reversed(peaks[:-1]):
        root = node_hash(peak, root)
    return root


class Frontier:
    """All that it takes to grow a tree: the hashes of its largest full subtrees."""

    def __init__(self, size: int = 0, peaks: Sequence[bytes] = ()) -> None:
        self.size = size
        self.peaks = list(peaks)

    def append(self, data: bytes) -> bytes:
        """Add a leaf. Gives the hashes of the subtrees that it completes, joined, the smallest first."""
        node, completed, carry = leaf_hash(data), b"", self.size
        while carry & 1:
            node = node_hash(self.peaks.pop(), node)
            completed += node
            carry >>= 1
        self.peaks.append(node)
        self.size += 1
        return completed

    def root(self) -> bytes:
        return root_of(self.peaks)


def full_subtrees(start: int, end: int) -> list[tuple[int, int]]:
    """A node's range as full subtrees: the height and the last leaf of each."""
    subtrees = []
    while start < end:
        height = (end - start).bit_length() - 1
        start += 1 << height
        subtrees.append((height, start - 1))
    return subtrees


def inclusion_ranges(index: int, size: int) -> list[Range]:
    """The siblings on the way from a leaf to the root."""
    start, end, ranges = 0, size, []
    while end - start > 1:
        middle = _split(start, end)
        if index < middle:
            ranges.append((middle, end))
            end = middle
        else:
            ranges.append((start, middle))
            start = middle
    return ranges[::-1]


def consistency_ranges(old_size: int, size: int) -> list[Range]:
    """The nodes that show a tree to be the start of a larger one."""
    if old_size == 0:
        return []
    start, ranges = old_size - 1, inclusion_ranges(old_size - 1, size)
    # The old tree's last leaf and the siblings just left of it make up one node, which both trees have.
    while ranges and ranges[0][1] == start:
        start, _ = ranges.pop(0)
    return [(start, old_size), *ranges] if start else ranges


def is_included(leaf: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes) -> bool:
    ranges = inclusion_ranges(index, size) if 0 <= index < size else None
    if ranges is None or len(ranges) != len(proof):
        return False
    node = leaf
    for (start, _), sibling in zip(ranges, proof, strict=True):
        node = node_hash(node, sibling) if start > index else node_hash(sibling, node)
    return node == root


def is_consistent(old_size: int, size: int, proof: Sequence[bytes], old_root: bytes, root: bytes) -> bool:
    ranges = consistency_ranges(old_size, size) if 0 <= old_size <= size else None
    if ranges is None or len(ranges) != len(proof):
        return False
    if old_size == 0:
        return old_root == EMPTY_ROOT and (size > 0 or root == EMPTY_ROOT)
    steps = list(zip(ranges, proof, strict=True))
    # An old tree that is a full subtree is left out of the proof: the verifier has its root.
    old = new = steps.pop(0)[1] if steps and steps[0][0][1] == old_size else old_root
    for (start, _), sibling in steps:
        if start >= old_size:
            new = node_hash(new, sibling)
        else:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
    return old == old_root and new == root


def _split(start: int, end: int) -> int:
    return start + (1 << (end - start - 1).bit_length() - 1)
