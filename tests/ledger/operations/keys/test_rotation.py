import os
from threading import Event

import pytest
from django.core.management import CommandError
from django.db import transaction

from ledger.formats.checkpoint import Checkpoint
from ledger.formats.signed_notes import Verifier
from ledger.integrity import installation
from ledger.jobs import runner, services
from ledger.keys import keyring
from ledger.log import relay, tree
from ledger.models import DataKey, Installation
from ledger.operations.keys import rotation
from ledger.operations.keys.keys_file import Keys
from ledger.recorder import receipts, record
from tests.support import facts
from tests.support.background import drift, in_thread, run_jobs, verify, wait_for
from tests.support.database import count_events
from tests.support.operations import archive_all, command, erase


def wrapping():
    return set(DataKey.objects.filter(wrapped__isnull=False).values_list("master_id", flat=True))


def posts(count):
    record(*(facts.post(f"p{number}", author=f"u{number % 2}") for number in range(count)))
    relay.seal()


def set_environment(monkeypatch, printed):
    for line in printed.splitlines():
        name, _, value = line.partition("=")
        monkeypatch.setenv(name, value.strip('"'))


def test_old_checkpoints_and_receipts_verify_after_the_signing_key_changes(api):
    client = api("platform")
    receipt = client.post(
        "events/", {"event_type": "order.placed", "aggregate_type": "order", "aggregate_id": 1, "payload": {}}
    ).json()
    relay.seal()
    old = tree.latest_checkpoint()
    for _ in range(2):
        printed = command("keys", "rotate", "signing")
    current, *retired = map(Verifier.parse, client.get("log/keys/").text.splitlines())
    assert len(retired) == 2
    assert str(current) in printed
    assert client.get("log/key/").text.strip() == str(current)
    new = Checkpoint.parse(client.get("log/checkpoint/").text)
    assert new.origin == old.origin
    assert (new.is_signed_by([current]), new.is_signed_by(retired)) == (True, False)
    assert (old.is_signed_by([current]), old.is_signed_by(retired)) == (False, True)
    assert receipts.is_genuine(receipt, retired)
    assert verify(checkpoint=old.note)["ok"]
    assert count_events("ledger.signing_key_rotated") == 2


@pytest.mark.parametrize("writes_done", [1, 2])
def test_a_signing_rotation_that_was_cut_short_keeps_sealing_and_is_finished_by_the_next(monkeypatch, writes_done):
    written, write = [], keyring.Secret.write

    def dying(secret, text):
        write(secret, text)
        written.append(secret)
        if len(written) == writes_done:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(keyring.Secret, "write", dying)
        with pytest.raises(KeyboardInterrupt):
            rotation.rotate_signing_key()
    installation.prepare()
    posts(1)
    command("keys", "rotate", "signing")
    assert len(keyring.verifiers()) == 2
    assert Installation.objects.get().verifier_key == str(keyring.signer().verifier)
    assert verify()["ok"]


def test_a_running_relay_takes_up_the_new_signing_key(processes):
    processes.start("relay")
    record(facts.order())
    wait_for(lambda: tree.size() == 1)
    verifier = rotation.rotate_signing_key()
    wait_for(lambda: tree.size() == 2)
    assert tree.latest_checkpoint().is_signed_by([verifier])


def test_real_history_needs_only_the_new_master_key_after_a_rotation():
    facts.import_bicycles()
    archive_all()
    (old,) = wrapping()
    command("keys", "rotate", "signing")
    assert f"Rewrapped {DataKey.objects.count()} data keys" in command("keys", "rotate", "master")
    assert list(keyring.master_keys()) == [*wrapping(), old]
    keyring.MASTER.write(keyring.MASTER.read().split()[0])
    assert verify()["ok"]
    assert drift() == []


def test_an_interrupted_master_rotation_leaves_all_readable_and_the_next_finishes_it(monkeypatch):
    monkeypatch.setattr(rotation, "BATCH", 3)
    posts(20)
    job = services.start("rotate_master_key")
    runner.run(job.id, pause=lambda: len(wrapping()) == 2)
    erase("u0")
    assert verify()["ok"]
    command("keys", "rotate", "master")
    assert (len(keyring.master_keys()), wrapping()) == (2, {keyring.current_master_key().id})
    assert not DataKey.objects.filter(owner="u0", wrapped__isnull=False).exists()
    assert drift() == []


@pytest.mark.parametrize("work", [lambda: record(facts.post("late")), lambda: erase("u0")])
def test_a_master_rotation_outlasts_a_transaction_that_began_before_it(work):
    posts(4)
    began, may_commit = Event(), Event()

    def slowly():
        with transaction.atomic():
            work()
            began.set()
            assert may_commit.wait(40)

    writer = in_thread(slowly)
    assert began.wait(40)
    job, steps = services.start("rotate_master_key"), iter(range(5))
    runner.run(job.id, pause=lambda: next(steps, None) is None)
    assert count_events("ledger.data_keys_rewrapped") == 0
    may_commit.set()
    writer.result()
    run_jobs()
    assert wrapping() == {keyring.current_master_key().id}
    assert not DataKey.objects.filter(erased_at__isnull=False, wrapped__isnull=False).exists()


@pytest.mark.parametrize(("key", "secret"), [("master", keyring.MASTER), ("signing", keyring.SIGNING)])
def test_a_key_in_the_environment_is_rotated_once_the_operator_has_set_the_new_one(monkeypatch, key, secret):
    posts(2)
    before = secret.read()
    monkeypatch.setenv(secret.variable, before)
    with pytest.raises(CommandError, match=f"keys generate {key}"):
        command("keys", "rotate", key)
    set_environment(monkeypatch, command("keys", "generate", key))
    command("keys", "rotate", key)
    assert secret.path.read_text() == before != os.environ[secret.variable]
    assert count_events(f"ledger.{key}_key_rotated") == 1
    assert wrapping() == {keyring.current_master_key().id}
    assert verify()["ok"]


def test_a_keys_file_is_private_recorded_and_read_however_an_editor_saved_it(tmp_path):
    command("keys", "rotate", "signing")
    command("keys", "export", path := tmp_path / "keys")
    assert (path.stat().st_mode & 0o777, count_events("ledger.keys_exported")) == (0o600, 1)
    with pytest.raises(CommandError, match="already exists"):
        command("keys", "export", path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n\r\n"))
    assert Keys.read(path).texts() == Keys.here().texts()


def test_an_operator_rotates_in_the_admin_which_shows_no_secret(admin_as):
    posts(2)
    operator, auditor = admin_as("operator"), admin_as("auditor")
    for key in ("signing", "master"):
        assert auditor.post(f"/admin/keys/rotate/{key}/").status_code == 403
        response = operator.post(f"/admin/keys/rotate/{key}/")
    run_jobs()
    assert f"{DataKey.objects.count()} data keys rewrapped" in operator.get(response.url).text
    for shown in (auditor.get("/admin/keys/").text, command("keys", "show")):
        assert all(str(name) in shown for name in (*keyring.verifiers(), *keyring.master_keys()))
        assert not any(
            secret in shown for secret in (*keyring.MASTER.read().split(), keyring.SIGNING.read().strip()[-40:])
        )
