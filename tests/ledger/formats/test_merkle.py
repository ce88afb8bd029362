import json
from base64 import b64decode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger.formats import merkle
from tests.support.facts import shared_data


def plain_root(leaves):
    """RFC 6962, section 2.1, as it is written."""
    if len(leaves) == 1:
        return merkle.leaf_hash(leaves[0])
    split = 1
    while split * 2 < len(leaves):
        split *= 2
    return merkle.node_hash(plain_root(leaves[:split]), plain_root(leaves[split:]))


@given(st.integers(1, 70).flatmap(lambda size: st.tuples(st.just(size), st.integers(0, size - 1))))
def test_proofs_hold_and_any_changed_hash_breaks_them(case):
    size, index = case
    leaves = [bytes([n]) for n in range(size)]
    frontier = merkle.Frontier()
    for leaf in leaves:
        frontier.append(leaf)
    root, old_root = frontier.root(), plain_root(leaves[: index + 1])
    assert root == plain_root(leaves)
    checks = [
        (
            merkle.inclusion_ranges(index, size),
            lambda proof: merkle.is_included(merkle.leaf_hash(leaves[index]), index, size, proof, root),
        ),
        (
            merkle.consistency_ranges(index + 1, size),
            lambda proof: merkle.is_consistent(index + 1, size, proof, old_root, root),
        ),
    ]
    for ranges, holds in checks:
        proof = [plain_root(leaves[start:end]) for start, end in ranges]
        assert holds(proof)
        assert not holds([*proof, root])
        assert not any(holds([*proof[:n], bytes(32), *proof[n + 1 :]]) for n in range(len(proof)))


def vector(name):
    fields = json.loads(shared_data(f"merkle-vectors/{name}.json").read_text())
    hashes = {name: b64decode(value) for name, value in fields.items() if name.startswith(("root", "leafHash"))}
    return fields | hashes | {"proof": [b64decode(digest) for digest in fields["proof"] or []]}


@pytest.mark.parametrize("number", range(5))
def test_published_inclusion_vectors(number):
    v = vector(f"inclusion-{number}")
    assert merkle.is_included(v["leafHash"], v["leafIdx"], v["treeSize"], v["proof"], v["root"]) != v["wantErr"]


@pytest.mark.parametrize("number", range(5))
def test_published_consistency_vectors(number):
    v = vector(f"consistency-{number}")
    assert merkle.is_consistent(v["size1"], v["size2"], v["proof"], v["root1"], v["root2"]) != v["wantErr"]
