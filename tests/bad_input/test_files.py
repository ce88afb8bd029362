"""Hypothesis against each file that a command reads. Any error but a CommandError would be a traceback."""

import json
from contextlib import suppress
from itertools import count, product

import msgspec
import pytest
from django.core.management.base import CommandError
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ledger.log import relay, tree
from ledger.recorder import record
from tests.ledger.operations.backup.disasters import lose_everything, restore
from tests.support import awkward, bundles, uploads
from tests.support.database import count_events, start_afresh
from tests.support.facts import edit, member, order, post, thread
from tests.support.operations import back_up, command

examples = settings(max_examples=70 * awkward.ROUNDS)
values = st.sampled_from(awkward.IN_JSON) | st.recursive(
    st.none() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)
splinters = st.binary(max_size=4) | st.sampled_from([b"\n", b"\r", b"\0", b"\xff", b"+", b'"', b"9" * 30, b"[" * 5000])


@st.composite
def damaged(draw, content):
    """With a few bytes replaced, or cut short, or saved in another encoding."""
    # Headers are small and have the most to misread.
    start = draw(st.integers(0, min(200, len(content) - 1)) | st.integers(0, len(content) - 1))
    spliced = content[:start] + draw(splinters) + content[start + draw(st.integers(0, 8)) :]
    return draw(
        st.sampled_from([spliced, spliced, spliced, content[:start], content.decode("latin-1").encode("utf-16")])
    )


@st.composite
def with_one_value_changed(draw, document):
    if not isinstance(document, dict | list) or not document:
        return draw(values)
    changed = document.copy()
    key = draw(st.sampled_from(list(document) if isinstance(document, dict) else range(len(document))))
    changed[key] = draw(values | with_one_value_changed(document[key]))
    return changed


@pytest.fixture
def history():
    record(member(), thread(), post(metadata={"ip": "192.0.2.1"}), edit(), order(payload={"a": 1}, subject_id="u1"))
    uploads.scanned(b"Plain text", "notes.txt")
    relay.seal()


def test_import_keeps_exactly_the_lines_before_a_bad_one(tmp_path):
    file, numbers = tmp_path / "events.jsonl", count()

    @examples
    @given(st.data(), st.sampled_from([member, thread, post, order]))
    def check(data, fact):
        first, event, last = (msgspec.to_builtins(each(f"id{next(numbers):06}")) for each in (order, fact, order))
        changed = with_one_value_changed(event).map(lambda changed: json.dumps(changed).encode())
        line = data.draw(changed | damaged(json.dumps(event).encode()))
        file.write_bytes(b"\n".join([json.dumps(first).encode(), line, json.dumps(last).encode()]))
        before = count_events()
        try:
            said, expected = command("import_events", file), " new events"
        except CommandError as error:
            said, expected = str(error), " new events; 0 were already there."
            assert said.startswith("line ")
        assert f" {count_events() - before}{expected}" in said
        assert count_events() > before

    check()
    awkward.assert_sound()


def test_changed_bundle_is_refused_and_nothing_is_imported(history, tmp_path):
    bundle, key, file = bundles.exported(readable=True), bundles.key(), tmp_path / "bundle"
    documents = [json.loads(line) for line in bundle.splitlines()]
    changed = with_one_value_changed(documents).map(
        lambda changed: "".join(json.dumps(line, separators=(",", ":"), ensure_ascii=False) + "\n" for line in changed)
    )
    start_afresh()
    before = awkward.stored()

    @examples
    @given((changed.map(lambda text: text.encode(errors="surrogatepass")) | damaged(bundle)).filter(bundle.__ne__))
    def check(content):
        file.write_bytes(content)
        with pytest.raises(CommandError, match="does not verify"):
            command("verify", "--bundle", file, "--key", key)
        with pytest.raises(CommandError, match="nothing was imported"):
            command("import_events", file, "--key", key)

    check()
    assert not awkward.changed_since(before)
    assert not uploads.stored_keys()


def test_any_field_of_a_bundle_may_hold_anything_and_the_verifier_still_reports(history):
    raw_lines = bundles.exported(readable=True, aggregates=[("post", "p1")]).splitlines(keepends=True)
    assert bundles.checked(b"".join(raw_lines))["ok"]
    for index in (0, 1, len(raw_lines) - 1):
        line = json.loads(raw_lines[index])
        for name, value in product(line, awkward.IN_JSON):
            changed = json.dumps(line | {name: value}, separators=(",", ":")).encode() + b"\n"
            if value != line[name]:
                assert not bundles.checked(b"".join([*raw_lines[:index], changed, *raw_lines[index + 1 :]]))["ok"]


def test_changed_checkpoint_or_key_is_refused_or_means_the_same(history, tmp_path):
    bundle, saved, key = tmp_path / "bundle", tmp_path / "checkpoint", tmp_path / "key"
    bundle.write_bytes(bundles.exported())
    note, verifier = tree.latest_checkpoint().note.encode(), f"{bundles.key()}\n".encode()
    arguments = ("verify", "--bundle", bundle, "--key", key, "--checkpoint", saved)
    saved.write_bytes(note), key.write_bytes(verifier)
    verdict = command(*arguments)

    @examples
    @given(st.tuples(damaged(note), st.just(verifier)) | st.tuples(st.just(note), damaged(verifier)))
    def check(contents):
        saved.write_bytes(contents[0]), key.write_bytes(contents[1])
        with suppress(CommandError):
            assert command(*arguments) == verdict

    @examples
    @example(b"\0" + note)
    @given(damaged(note))
    def check_against_the_ledger(content):
        saved.write_bytes(content)
        with suppress(CommandError):
            assert verdict.splitlines()[-1] in command("verify", "--checkpoint", saved)

    check()
    check_against_the_ledger()
    awkward.assert_sound()


def test_changed_backup_or_keys_file_restores_nothing(history, tmp_path):
    file, keys = tmp_path / "backup", tmp_path / "backup.keys"
    back_up(file)
    backup, secrets = file.read_bytes(), keys.read_bytes()
    lose_everything()
    before = awkward.stored()

    @examples
    @given(damaged(secrets))
    def check_keys(content):
        keys.write_bytes(content)
        with suppress(CommandError):
            assert "The backup is whole" in command("restore", "--check", file)

    @examples
    @given(damaged(backup).filter(lambda content: not content.startswith(backup)))
    def check_backup(content):
        file.write_bytes(content)
        with pytest.raises(CommandError):
            command("restore", "--check", file)

    check_keys()
    keys.write_bytes(secrets)
    check_backup()
    # Damage at the very end is found after every table and file has been loaded.
    file.write_bytes(backup[:-1])
    with pytest.raises(CommandError, match="cut short"):
        restore(file)
    assert not awkward.changed_since(before)
    assert not uploads.stored_keys()
