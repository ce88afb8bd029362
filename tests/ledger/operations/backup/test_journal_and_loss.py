import shutil
import sys

import httpx
import pytest
from django.core.management import CommandError
from django.db import transaction

from ledger.erasure import journal
from ledger.errors import Damaged, Denied
from ledger.integrity import installation
from ledger.keys import keyring
from ledger.log import checkpoint_copies, relay, tree
from ledger.models import DataKey
from ledger.recorder import receipts, record
from ledger.runtime import conf
from moderation.content.models import Post
from tests.ledger.operations.backup.disasters import copy_database, lose_database, lose_everything, restore
from tests.support import facts, uploads
from tests.support.background import drift, run_jobs, verify
from tests.support.database import count_events
from tests.support.operations import archive_all, back_up, command, erase
from tests.support.processes import MANAGE, ROOT


def two_members():
    record(facts.post("p1", "One's", "u1"), facts.post("p2", "Two's", "u2"))
    relay.seal()


def bodies():
    return list(Post.objects.order_by("id").values_list("body", flat=True))


def test_an_older_backup_of_the_real_history_brings_nobody_back(backup_file):
    facts.import_bicycles()
    archive_all()
    back_up(backup_file)
    member = Post.objects.exclude(author_user_id=None).order_by("id").first().author_user_id
    erase(member)
    relay.seal()
    expected = bodies()
    lose_database()
    assert "accept_loss" in restore(backup_file)
    assert None in expected
    assert bodies() == expected
    assert not DataKey.objects.filter(owner=member, wrapped__isnull=False).exists()
    with pytest.raises(Denied):
        record(facts.post("again", author=member))
    command("accept_loss")
    assert (verify()["ok"], drift()) == (True, [])


@pytest.mark.parametrize("server", [[*MANAGE, "web"], [sys.executable, "-m", "uvicorn", "config.asgi:application"]])
def test_a_database_restored_by_other_means_is_erased_again_before_it_is_served(processes, api, server):
    two_members()
    headers = {"Authorization": f"Bearer {api('auditor').secret}"}
    put_back = copy_database()
    erase("u1")
    installation.prepare()
    put_back()
    assert bodies() == ["One's", "Two's"]
    url = processes.serve(server[-1], command=server[:-1], PYTHONPATH=str(ROOT)).url
    assert (
        httpx.get(f"{url}/api/v1/entities/post/p1/", headers=headers, trust_env=False).json()["state"]["body"] is None
    )
    installation.prepare()
    assert (bodies(), count_events("ledger.keys_destroyed")) == ([None, "Two's"], 1)


def test_an_erasure_that_rolled_back_is_never_applied():
    two_members()
    with transaction.atomic():
        erase("u1")
        transaction.set_rollback(True)
    relay.seal()
    installation.prepare()
    assert (bodies(), count_events("ledger.%")) == (["One's", "Two's"], 0)


def test_an_erasure_whose_process_died_after_the_commit_is_journalled_before_it_is_signed(monkeypatch):
    two_members()
    put_back = copy_database()
    journal.append([b'\n{"at":"2026-01-01T00:00:00Z","key_i'])
    monkeypatch.setattr(journal, "note", lambda **erased: None)
    erase("u1")
    relay.seal()
    put_back()
    installation.prepare()
    assert (bodies(), count_events("ledger.member_erased")) == ([None, "Two's"], 1)


def test_the_old_checkpoints_folder_carries_erasures_to_a_new_machine(backup_file, tmp_path):
    two_members()
    erase("u2")
    installation.prepare()
    back_up(backup_file)
    erase("u1")
    shutil.copytree(conf.home() / "checkpoints", tmp_path / "saved")
    lose_everything()
    restore(backup_file)
    assert b'"u2"' in journal.path().read_bytes()
    shutil.copytree(tmp_path / "saved", conf.home() / "checkpoints", dirs_exist_ok=True)
    installation.prepare()
    assert bodies() == [None, None]


@pytest.mark.parametrize("same_ledger", [True, False])
def test_a_restore_into_another_data_folder_takes_later_erasures_from_the_old_one(
    backup_file, settings, tmp_path, same_ledger
):
    two_members()
    back_up(backup_file)
    erase("u1")
    if not same_ledger:
        shutil.rmtree(checkpoint_copies.folder(tree.latest_checkpoint().origin))
    lose_database()
    settings.MODLEDGER_HOME = tmp_path / "new-home"
    assert ("were applied again" in restore(backup_file)) is same_ledger
    assert bodies() == [None if same_ledger else "One's", "Two's"]
    assert verify()["ok"]


def test_a_command_run_on_the_lost_database_does_not_block_its_restore(backup_file):
    two_members()
    back_up(backup_file)
    erase("u1")
    lose_database()
    installation.prepare()
    restore(backup_file)
    assert bodies() == [None, "Two's"]


def test_a_quiet_ledger_is_restored_with_no_loss(backup_file):
    two_members()
    back_up(backup_file)
    lose_database()
    assert "accept_loss" not in restore(backup_file)
    assert verify()["ok"]
    with pytest.raises(CommandError, match="no loss to accept"):
        command("accept_loss")


def test_after_a_loss_is_accepted_the_survivors_verify_and_the_lost_are_named(admin_as):
    operator = admin_as("operator")
    (receipt,) = record(facts.order())
    relay.seal()
    document, surviving, put_back = receipt.document(), tree.latest_checkpoint(), copy_database()
    origins = {surviving.origin}
    # The second time, the same old database meets the origin that the first loss started.
    for _ in range(2):
        two_members()
        lost = tree.latest_checkpoint()
        put_back()
        record(facts.order("after"))
        with pytest.raises(Damaged, match="accept_loss"):
            relay.seal()
        assert "accept_loss" in operator.get("/admin/backups/").text
        assert not verify()["ok"]
        assert "new origin" in command("accept_loss")
        assert tree.latest_checkpoint().origin not in origins
        origins.add(tree.latest_checkpoint().origin)
        assert verify(checkpoint=surviving.note)["ok"]
        assert not verify(checkpoint=lost.note)["ok"]
    assert receipts.is_genuine(document, keyring.verifiers())
    assert count_events("ledger.loss_accepted") == 1


def test_a_lost_checkpoint_is_explained_and_an_acceptance_that_was_cut_short_is_finished(monkeypatch):
    put_back = copy_database()
    two_members()
    lost = tree.latest_checkpoint()
    put_back()
    with monkeypatch.context() as patch:
        patch.setattr(relay, "publish", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            command("accept_loss")
    command("accept_loss")
    assert len(keyring.verifiers()) == 2
    assert "ledger.loss_accepted" in verify(checkpoint=lost.note)["damage"]["message"]


def test_a_loss_can_be_presumed_when_the_copies_are_gone_too():
    two_members()
    before = tree.latest_checkpoint()
    command("accept_loss", "--presumed")
    assert tree.latest_checkpoint().origin != before.origin
    assert verify(checkpoint=before.note)["ok"]


def test_a_deletion_request_after_the_backup_takes_restored_files_away_again(backup_file, api):
    platform, officer = api("platform"), api("privacy_officer")
    record(facts.member(), facts.post(body="velocipede"))
    attachment = uploads.scanned()
    back_up(backup_file)
    request = platform.post("privacy/deletions/", {"resource_type": "user", "resource_id": "u1"}).json()
    officer.post(f"privacy/deletions/{request['id']}/approve/")
    run_jobs()
    lose_database()
    restore(backup_file)
    assert uploads.now(attachment).deleted
    assert platform.get(f"attachments/{attachment.id}/content/").status_code != 200
    assert bodies() == [None]
    command("accept_loss")
    run_jobs()
    assert uploads.stored_keys() == set()
    assert (verify()["ok"], drift()) == (True, [])
