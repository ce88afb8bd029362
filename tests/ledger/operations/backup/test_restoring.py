import io
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock, patch
from uuid import uuid4

import msgspec
import psycopg
import pytest
from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import CommandError
from django.db import IntegrityError

from attachments import services as attachments
from ledger.erasure import statistics
from ledger.errors import Damaged, LedgerError
from ledger.identity.services import create_first_owner, create_token
from ledger.integrity import installation
from ledger.jobs.models import Job
from ledger.keys import keyring
from ledger.log import relay, tree
from ledger.operations.archive.models import Segment
from ledger.operations.backup import container, files, local_backups, tables, tasks
from ledger.operations.backup.manifest import MANIFEST, Manifest
from ledger.recorder import record
from ledger.runtime import conf
from moderation.content.models import Post
from tests.ledger.operations.backup.disasters import lose_database, lose_everything, restore
from tests.support import facts, uploads
from tests.support.accounts import as_operator
from tests.support.background import drift, in_thread, run_jobs, verify
from tests.support.database import count_events, sql
from tests.support.operations import archive_all, back_up, command, sealed_events
from tests.support.processes import run


def members_of(data):
    reader = container.Reader(io.BytesIO(data))
    members = reader.members(keyring.master_key(reader.header.master_id), lambda done: None)
    return {name: b"".join(chunks) for name, chunks in members}


def rewrite(path, members):
    with path.open("wb") as file:
        writer = container.Writer(file, keyring.current_master_key())
        for name, data in members.items():
            writer.add(name, [data])
        writer.finish()


def with_manifest(members, change):
    manifest = msgspec.json.decode(members[MANIFEST], type=Manifest)
    change(manifest)
    return members | {MANIFEST: msgspec.json.encode(manifest)}


def test_real_history_moves_from_the_embedded_database_to_postgresql_15(backup_file, postgres_15, tmp_path):
    facts.import_bicycles()
    archive_all()
    record(facts.post("new"))
    command("fork", "create", "trial")
    record(facts.edit("new", fork_id="trial", idempotency_key="k"))
    assert "keys are a separate file" in back_up(backup_file)
    (saved := tmp_path / "checkpoint").write_text(tree.latest_checkpoint().note)
    elsewhere = {"MODLEDGER_HOME": str(tmp_path / "new-home"), "DATABASE_URL": postgres_15}
    for arguments in (
        ["restore", backup_file],
        ["archive", "--before", "2999-01-01"],
        ["verify", "--checkpoint", saved],
        ["fork", "wipe", "trial"],
        ["replay", "--check"],
    ):
        done = run(*arguments, **elsewhere)
        assert done.returncode == 0, done.stderr
    with psycopg.connect(postgres_15) as there:
        query = f'SELECT id, body FROM {Post._meta.db_table} ORDER BY id COLLATE "C"'
        assert there.execute(query).fetchall() == sql(query)


@pytest.mark.parametrize("where", ["folder", "s3"])
def test_a_new_installation_gets_everything_back_and_goes_on(backup_file, api, request, where):
    bucket = where == "s3" and request.getfixturevalue("s3")
    client = api("platform")
    (receipt,) = record(facts.post(idempotency_key="once"))
    archive_all()
    record(facts.edit())
    default_storage.save("some/where/file", ContentFile(content := os.urandom(2 * container.FRAME_BYTES)))
    back_up(backup_file)
    before = sealed_events()
    lose_everything()
    if bucket:
        bucket.objects.delete()
    with as_operator():
        create_first_owner()
    assert "copy the old data folder's checkpoints/" in restore(backup_file)
    *restored, last = sealed_events()
    assert (restored, last.event_type) == (before, "ledger.restored")
    with default_storage.open("some/where/file") as file:
        assert file.read() == content
    assert client.get("entities/post/p1/?version=1").json()["state"]["body"] == "A body"
    assert record(facts.post(idempotency_key="once")) == [receipt]
    assert Job.objects.get(kind="backup").status == "completed"
    assert (verify()["ok"], drift()) == (True, [])
    assert len(list((conf.home() / "keys").glob("replaced-*.keys"))) == 1
    with pytest.raises(IntegrityError, match="append-only"):
        sql("DELETE FROM ledger_events")


@pytest.fixture
def killed_after_commit(backup_file, monkeypatch):
    record(facts.post())
    back_up(backup_file)
    command("backup", backup_file.with_name("later"))
    lose_everything()
    monkeypatch.setattr(installation, "after_restore", [lambda: "Everything is paused."])
    with patch.object(installation, "prepare", side_effect=SystemExit), pytest.raises(SystemExit):
        restore(backup_file)
    assert (count_events("post.created"), count_events("ledger.restored")) == (1, 0)


@pytest.mark.usefixtures("killed_after_commit")
def test_restore_that_was_killed_after_its_commit_can_be_run_again(backup_file, caplog):
    with pytest.raises(CommandError, match="not empty"):
        restore(backup_file.with_name("later"))
    said = restore(backup_file)
    assert ("Everything is paused." in said, "checkpoints" in said, "cut short" in caplog.text) == (True, True, False)
    assert (count_events("post.created"), count_events("ledger.restored")) == (1, 1)


@pytest.mark.usefixtures("killed_after_commit")
def test_next_start_finishes_a_restore_that_was_killed_after_its_commit(admin_as, caplog):
    # As a migration leaves a new column.
    sql(f"ALTER TABLE {Post._meta.db_table} ALTER body SET STATISTICS -1")
    Job.objects.filter(kind="finish_restore").update(status="running", lease=uuid4())
    for _ in range(2):
        installation.prepare()
    assert caplog.text.count("Finished a restore that was cut short. Everything is paused.") == 1
    assert caplog.text.count("Waiting for a job that another process began: Finish a restore.") == 1
    assert statistics.are_free_of_personal_columns()
    assert (count_events("ledger.restored"), Job.objects.get(kind="backup").status) == (1, "completed")
    page = admin_as("operator").get(f"/admin/jobs/job/{Job.objects.get(kind='finish_restore').id}/change/")
    assert "Everything is paused." in page.text


def test_restore_says_so_when_an_apps_last_step_fails(backup_file, monkeypatch):
    back_up(backup_file)
    lose_everything()
    monkeypatch.setattr(installation, "after_restore", [Mock(side_effect=LedgerError("The shop is closed."))])
    with pytest.raises(CommandError, match=r"is restored, but nothing .* is paused\. The shop is closed"):
        restore(backup_file)


@pytest.mark.parametrize("keeps_copies", [False, True])
def test_first_start_with_the_backups_keys_neither_causes_nor_hides_a_loss(backup_file, keeps_copies):
    record(facts.post(), facts.edit())
    back_up(backup_file)
    record(facts.post("later"))
    relay.seal()
    lose_database()
    if not keeps_copies:
        shutil.rmtree(conf.home() / "checkpoints")
    installation.set_up()
    with as_operator():
        create_first_owner()
    with suppress(Damaged):
        relay.seal()
    said = restore(backup_file)
    assert ("A later checkpoint" in said, "knows nothing" in said) == (keeps_copies, not keeps_copies)
    assert verify()["ok"] != keeps_copies


def test_copies_that_end_before_the_backup_are_no_proof_that_nothing_followed(backup_file, tmp_path):
    record(facts.post())
    relay.seal()
    stale = shutil.copytree(conf.home() / "checkpoints", tmp_path / "stale")
    record(facts.edit())
    back_up(backup_file)
    lose_database()
    shutil.copytree(stale, conf.home() / "checkpoints", dirs_exist_ok=True)
    said = restore(backup_file)
    assert "knows nothing of what happened after the backup" in said
    # Nothing more was signed.
    assert f"Restored {tree.latest_checkpoint().size} sealed events" in said


def test_writes_and_archiving_during_a_backup_are_wholly_left_out(backup_file, monkeypatch):
    record(facts.post())
    dump, edits = tables.dump, []

    def busy(driver, name, columns):
        if name in ("ledger_events", "ledger_heads", "ledger_log"):
            edits.append(in_thread(lambda: (record(facts.edit()), archive_all())).result())
        return dump(driver, name, columns)

    monkeypatch.setattr(tables, "dump", busy)
    back_up(backup_file)
    lose_everything()
    restore(backup_file)
    assert (len(edits), Post.objects.get().body, Segment.objects.count()) == (3, "A body", 0)
    assert (verify()["ok"], drift()) == (True, [])


def test_an_attachment_deleted_during_a_backup_is_restored_with_its_bytes(backup_file, monkeypatch):
    attachment, names = uploads.scanned(), files.names

    def deleting(folder="", **options):
        if not folder:
            in_thread(lambda: (attachments.delete(attachment_id=attachment.id), run_jobs())).result()
        return names(folder, **options)

    monkeypatch.setattr(files, "names", deleting)
    back_up(backup_file)
    Job.objects.update(due_at=None)
    run_jobs()
    assert uploads.stored_keys() == set()
    lose_everything()
    restore(backup_file)
    assert uploads.now(attachment).status == "available"
    assert uploads.stored_bytes(attachment.object_key) == uploads.picture()


def test_a_backup_from_before_both_rotations_opens_with_the_current_keys(backup_file):
    record(facts.post())
    command("keys", "export", backup_file.with_name("first.keys"))
    command("backup", backup_file, "--no-keys")
    command("keys", "rotate", "master")
    command("keys", "rotate", "signing")
    command("keys", "export", later := backup_file.with_name("later.keys"))
    lose_everything()
    with pytest.raises(CommandError, match="needs the master key with id"):
        restore(backup_file)
    restore(backup_file, "--keys", later)
    relay.seal()
    assert (Post.objects.get().body, verify()["ok"]) == ("A body", True)


def test_a_backup_of_an_earlier_release_is_migrated_and_one_of_a_later_is_refused(backup_file):
    record(facts.post())
    back_up(backup_file)
    members = members_of(backup_file.read_bytes())
    lose_database()
    rewrite(backup_file, with_manifest(members, lambda manifest: manifest.migrations.append(("ledger", "9999_later"))))
    with pytest.raises(CommandError, match=r"needs the migration ledger\.9999_later"):
        restore(backup_file)

    def before_the_journal(manifest):
        manifest.migrations = [(app, name) for app, name in manifest.migrations if app != "backup"]
        del manifest.columns["ledger_journal_marks"], members["table/ledger_journal_marks"]

    rewrite(backup_file, with_manifest(members, before_the_journal))
    restore(backup_file)
    assert sql("SELECT count(*) FROM ledger_journal_marks") == [(0,)]
    assert (Post.objects.get().body, verify()["ok"]) == ("A body", True)


@pytest.mark.parametrize(
    "use", [lambda: record(facts.order()), lambda: as_operator()(create_token)(name="owner", role="owner"), archive_all]
)
def test_a_restore_never_overwrites_data(backup_file, use):
    back_up(backup_file)
    lose_everything()
    use()
    before, keys = sealed_events(), keyring.MASTER.read()
    with pytest.raises(CommandError, match="not empty"):
        restore(backup_file)
    assert (sealed_events(), keyring.MASTER.read()) == (before, keys)


def test_a_restore_waits_for_other_programs_to_leave_and_spares_their_tables_and_files(backup_file):
    default_storage.save("file", ContentFile(b"the backup's"))
    back_up(backup_file)
    lose_database()
    with psycopg.connect(settings.MODLEDGER_DATABASE_DSN), pytest.raises(CommandError, match="Other programs"):
        command("restore", backup_file)
    default_storage.save("file", ContentFile(b"another"))
    with pytest.raises(CommandError, match="already holds another file"):
        restore(backup_file)
    Path(default_storage.path("file")).write_bytes(b"the back")
    sql("CREATE TABLE somebody_elses AS SELECT 1")
    restore(backup_file)
    sql("DROP TABLE somebody_elses")
    assert Path(default_storage.path("file")).read_bytes() == b"the backup's"


def test_what_was_added_by_hand_neither_spoils_a_backup_nor_is_dropped_by_a_restore(backup_file):
    record(facts.post())
    sql("CREATE TABLE ledger_events_copy AS TABLE ledger_events")
    sql(f"ALTER TABLE {Post._meta.db_table} ADD COLUMN checked integer DEFAULT 1")
    sql("INSERT INTO django_migrations (app, name, applied) VALUES ('removed', '0001_initial', now())")
    back_up(backup_file)
    lose_database()
    sql("INSERT INTO ledger_events_copy DEFAULT VALUES")
    with pytest.raises(CommandError, match="holds the Django app removed"):
        restore(backup_file)
    sql("DELETE FROM django_migrations WHERE app = 'removed'")
    with pytest.raises(CommandError, match="holds the table ledger_events_copy"):
        restore(backup_file)
    assert sql("SELECT count(*) FROM ledger_events_copy") == [(1,)]
    sql("DROP TABLE ledger_events_copy")
    output = restore(backup_file)
    assert "ledger_events_copy" in output
    assert f"{Post._meta.db_table}.checked" in output
    assert (Post.objects.get().body, verify()["ok"]) == ("A body", True)


def test_no_changed_or_cut_backup_reads_as_whole():
    file = io.BytesIO()
    writer = container.Writer(file, keyring.current_master_key())
    writer.add("one", [b"first"])
    writer.add("two", [b"second"])
    writer.finish()
    data = file.getvalue()
    assert members_of(data) == {"one": b"first", "two": b"second"}
    for offset in range(len(data)):
        for spoilt in (data[:offset], data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :]):
            with pytest.raises(LedgerError):
                members_of(spoilt)
    with pytest.raises(LedgerError, match="later release"):
        members_of(data.replace(b"backup 1", b"backup 2"))


def test_a_cut_backup_changes_nothing(backup_file):
    default_storage.save("file", ContentFile(b"bytes"))
    record(facts.post())
    back_up(backup_file)
    assert "is whole" in command("restore", backup_file, "--check")
    backup_file.write_bytes(backup_file.read_bytes()[:-5])
    lose_everything()
    keys = keyring.SIGNING.read()
    for flags in ([], ["--check"]):
        with pytest.raises(CommandError, match="damaged or cut short"):
            restore(backup_file, *flags)
    assert (count_events(), default_storage.exists("file"), keyring.SIGNING.read()) == (0, False, keys)


@pytest.mark.parametrize("name", ["file/../keys/planted", "file/{home}/keys/planted", "table/django_migrations"])
def test_a_members_name_cannot_reach_outside_its_place(backup_file, name):
    back_up(backup_file)
    members = members_of(backup_file.read_bytes())
    rewrite(backup_file, {MANIFEST: members[MANIFEST], name.format(home=conf.home()): b"planted"} | members)
    lose_database()
    with pytest.raises(CommandError, match=r"outside the storage|something unknown"):
        restore(backup_file)
    assert not list(conf.home().glob("*/planted"))


def test_a_backup_is_private_overwrites_nothing_and_fails_on_a_missing_segment(backup_file):
    record(facts.post(body=(secret := os.urandom(16).hex())))
    archive_all()
    back_up(backup_file)
    assert {path.stat().st_mode & 0o777 for path in backup_file.parent.iterdir()} == {0o600}
    assert secret.encode() in members_of(backup_file.read_bytes())[f"table/{Post._meta.db_table}"]
    assert secret.encode() not in backup_file.read_bytes()
    with pytest.raises(CommandError, match="already exists"):
        back_up(backup_file)
    default_storage.delete(name := Segment.objects.get().name)
    with pytest.raises(CommandError, match=f"{name} .* is missing"):
        command("backup", backup_file.with_name("second"))
    assert len(list(backup_file.parent.iterdir())) == 2


def test_a_stray_file_that_could_not_be_restored_stops_the_backup(backup_file):
    (conf.private_folder("files") / "back\\slash").touch()
    with pytest.raises(CommandError, match="no restore could name"):
        back_up(backup_file)


def test_a_backup_from_the_admin_stays_on_the_server_without_keys_and_expires(admin_as, api):
    operator = admin_as("operator")
    assert admin_as("auditor").post("/admin/backups/start/").status_code == 403
    assert api("operator").post("backups/", {"file": "chosen"}).status_code == 400
    started = operator.post("/admin/backups/start/")
    run_jobs()
    (path,) = (conf.home() / "backups").iterdir()
    assert path.name in operator.get(started.url).text
    assert f"backups/{path.name}</code>" in operator.get("/admin/backups/").text
    tasks.keep_erased()
    assert "is whole" in command("restore", path, "--check")
    os.utime(path, (long_ago := time.time() - 7 * 86400, long_ago))
    tasks.keep_erased()
    assert local_backups.kept() == []
    assert "Not on this server" in operator.get("/admin/backups/").text


def test_restore_completes_only_the_job_that_wrote_the_backup(backup_file):
    waiting = Job.objects.create(kind="backup")
    back_up(backup_file)
    lose_everything()
    restore(backup_file)
    waiting.refresh_from_db()
    assert (waiting.status, "had not ended" in waiting.error) == ("cancelled", True)
    assert Job.objects.get(kind="backup", status="completed").result["file"] == str(backup_file)
