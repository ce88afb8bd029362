"""The verifier that docs/guides/bundles.md gives to auditors."""

import sys
from types import ModuleType

import pytest

from ledger.formats.checkpoint import Checkpoint
from ledger.formats.signed_notes import Signer
from ledger.operations.keys import rotation
from ledger.recorder import record
from tests.support.bundles import exported, key, resealed
from tests.support.docs import write_examples
from tests.support.facts import edit, order, post
from tests.support.operations import command

P1 = [("post", "p1")]


@pytest.fixture
def verify(tmp_path, monkeypatch):
    """Compiled as by `python -O`, which drops every `assert`."""
    for page, name in (("reference/format.md", "verifier"), ("guides/bundles.md", "bundle_verifier")):
        write_examples(page, tmp_path)
        monkeypatch.setitem(sys.modules, name, module := ModuleType(name))
        exec(compile((tmp_path / f"{name}.py").read_text(), name, "exec", optimize=1), vars(module))
    record(post(), order(payload={"note": 'é "\u2028\n\0'}), edit(metadata={"ip": "192.0.2.1"}))
    return module.verify


def accepts(verify, bundle, trusted):
    try:
        verify(bundle, trusted)
    except (ValueError, LookupError, TypeError, AttributeError):
        return False
    return True


def test_it_accepts_both_kinds_of_bundle_across_a_rotation(verify):
    assert (verify(exported(), str(key())), verify(exported(aggregates=P1), str(key()))) == (3, 2)
    retired = str(key())
    rotation.rotate_signing_key()
    assert [accepts(verify, exported(), trusted) for trusted in (str(key()), retired)] == [True, False]


@pytest.mark.parametrize("aggregates", [None, P1])
def test_it_refuses_each_changed_added_or_removed_byte(verify, aggregates):
    bundle, trusted = exported(aggregates=aggregates), str(key())
    seal = bundle.rindex(b'{"type":"seal"')

    def changes():
        for at, byte in enumerate(bundle):
            # Every bit in the seal's line, which no signature covers.
            flipped = [bytes([byte ^ 1 << bit]) for bit in range(8 if at >= seal else 1)]
            for new in (*flipped, b"", b" " + bytes([byte])):
                yield at, bundle[:at] + new + bundle[at + 1 :]
        yield from ((len(bundle), bundle + tail) for tail in (b"\n", b" ", bundle[seal:]))

    assert accepts(verify, bundle, trusted)
    assert [at for at, changed in changes() if accepts(verify, changed, trusted)] == []


def _set(index, name, value):
    return lambda rows: setattr(rows[index], name, value)


def _unsign(rows):
    checkpoint = Checkpoint.parse(rows[0].checkpoint)
    rows[0].checkpoint = Checkpoint.signed(Signer.generate(checkpoint.origin), checkpoint.size, checkpoint.root).note


def test_it_refuses_what_the_holder_of_the_key_changed_and_sealed_again(verify):
    whole, chosen = exported(), exported(aggregates=P1)
    either = [_set(1, "actor_id", "u9"), _set(1, "audit_hash", "0" * 64), _set(1, "position", 99), _unsign]
    either += [lambda rows: rows.pop(1), lambda rows: rows.append(rows[-1]), _set(0, "format", 2)]
    changed = [resealed(bundle, change) for bundle in (whole, chosen) for change in either]
    changed += [resealed(whole, list.pop), resealed(chosen, _set(0, "aggregates", [*P1, ("order", "o1")]))]
    assert accepts(verify, resealed(chosen, len), str(key()))
    assert [index for index, bundle in enumerate(changed) if accepts(verify, bundle, str(key()))] == []


def test_whoever_exports_is_told_that_a_bundle_shows_who_reported_whom(admin_as, tmp_path):
    pages = [admin_as("auditor").get(f"/admin/bundles/{page}").text for page in ("", "do/export/")]
    assert all("who reported whom" in text for text in (*pages, command("export_events", tmp_path / "bundle")))
