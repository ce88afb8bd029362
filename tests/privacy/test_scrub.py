"""After an erasure and a scrub, no file of the embedded database holds the text or the keys."""

import mmap
import re
import subprocess
from datetime import datetime, timedelta
from itertools import count
from threading import Event

import pytest
from django.conf import settings
from django.core.management import CommandError
from django.utils import timezone

from config import embedded
from config.celery import app
from ledger.integrity import installation
from ledger.jobs import services as jobs
from ledger.jobs.models import Job
from ledger.keys.vault import Vault
from ledger.models import DataKey
from ledger.recorder import record
from ledger.runtime import conf
from moderation.content.models import Post
from tests.support import uploads
from tests.support.background import drift, in_thread, run_jobs, verify
from tests.support.database import sql
from tests.support.delivery import deliver
from tests.support.facts import edit, member, order, post, thread
from tests.support.moderating import done
from tests.support.operations import back_up, command
from tests.support.privacy import erased, exported

# One word that a stemmer leaves alone, and that no other test has left in this database.
MARKER = "zqxjscrubzq"
PLACES = ["tables", "statistics", "write_ahead_log", "file_versions"]


def plant():
    """Gives the bytes of the member's keys, wrapped and not."""
    record(member("u1", MARKER), member("u2"), thread(title=MARKER), post("other", author="u2"))
    record(*(post(f"p{n}", f"{MARKER} {n}") for n in range(10)), edit(body=f"{MARKER}, again"))
    record(order("o1", {"street": MARKER}, actor_id="u1"))
    uploads.scanned(MARKER.encode(), f"{MARKER}.txt")
    deliver()
    exported()
    sql("ANALYZE")
    keys = list(DataKey.objects.filter(owner="u1"))
    return [bytes(key.wrapped) for key in keys] + [Vault().key(key.key_id) for key in keys]


def files_holding(needles):
    sql("CHECKPOINT")
    found = set()
    for path in conf.home().rglob("*"):
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                if any(content.find(needle) >= 0 for needle in needles):
                    found.add(str(path.relative_to(conf.home())))
    return found


def statistics():
    return str(sql("SELECT pg_stats::text FROM pg_stats WHERE schemaname = 'public'"))


def certificate(api, deletion):
    return done(api("auditor").get(f"privacy/deletions/{deletion.id}/certificate/"))


def test_no_file_holds_a_marker_or_a_destroyed_key_after_the_scrub(api):
    needles = [MARKER.encode(), MARKER.upper().encode(), *plant()]
    deletion = erased()
    assert {"base", "pg_wal"} <= {part for path in files_holding(needles) for part in path.split("/")}
    assert certificate(api, deletion)["awaiting_scrub"] == PLACES
    command("scrub")
    assert files_holding(needles) == set()
    said = certificate(api, deletion)
    assert (sorted(said["cleared"]), said["awaiting_scrub"], said["out_of_reach"]) == (sorted(PLACES), [], [])
    assert '"cleared":{"file_versions":"20' in said["note"]
    assert (Post.objects.get(id="other").body, verify()["ok"], drift()) == ("A body", True, [])


def test_text_and_keys_never_reach_the_statistics():
    keys = plant()
    assert "other" in statistics()
    assert MARKER not in statistics().lower()
    assert not any(key.hex() in statistics() for key in keys)


def test_upgrade_drops_the_statistics_that_were_gathered_before_it():
    for column in (
        "TABLE content_post ALTER body",
        "TABLE identity_member ALTER username",
        "INDEX identity_member_name ALTER 1",
    ):
        sql(f"ALTER {column} SET STATISTICS -1")
    plant()
    assert MARKER in statistics()
    assert MARKER.upper() in statistics()
    installation.after_migrating()
    assert MARKER not in statistics().lower()
    sql("ANALYZE")
    assert MARKER not in statistics().lower()


def schema():
    dump = [embedded.binaries() / "pg_dump", "--schema-only", "--dbname", settings.MODLEDGER_DATABASE_DSN]
    return re.sub(r"(?m)^\\.*$", "", subprocess.check_output(dump, text=True))


def test_scrub_loses_no_write_fails_none_and_leaves_the_schema_as_it_was():
    for start in range(0, 3000, 1000):
        record(*(post(f"p{n}") for n in range(start, start + 1000)))
    before, enough = schema(), Event()

    def write():
        for n in count():
            record(post(f"new{n}"), edit(f"p{n % 3000}", f"Edit {n}"))
            if enough.is_set():
                return n + 1

    writer = in_thread(write)
    try:
        command("scrub")
    finally:
        enough.set()
    assert 20 < writer.result() == Post.objects.count() - 3000
    assert (drift(), verify()["ok"], schema()) == ([], True, before)


def test_table_with_a_view_is_left_alone_and_the_certificate_says_so(api, admin_as):
    plant()
    deletion = erased()
    sql("CREATE VIEW analysts_posts AS SELECT id FROM content_post")
    try:
        with pytest.raises(CommandError, match=r"Not rewritten: content_post\."):
            command("scrub")
        assert sql("SELECT count(*) FROM analysts_posts") == [(11,)]
    finally:
        sql("DROP VIEW analysts_posts")
    assert certificate(api, deletion)["out_of_reach"] == ["tables", "write_ahead_log"]
    page = admin_as("auditor").get(f"/admin/privacy/certificates/{deletion.id}/").text
    assert page.count("Out of ModLedger's reach") == 2
    command("scrub")
    assert certificate(api, deletion)["out_of_reach"] == []


def test_beat_scrubs_within_a_day_and_only_when_there_is_something_to_clear(monkeypatch):
    scrub_when_due = app.tasks["ledger.scrub_when_due"]

    def scrubs_after(**span):
        later = timezone.now() + timedelta(**span)
        with monkeypatch.context() as patch:
            patch.setattr(timezone, "now", lambda: later)
            scrub_when_due()
        run_jobs()
        return Job.objects.filter(kind="scrub", status="completed").count()

    record(post())
    assert scrubs_after(days=2) == 0
    erased()
    assert [scrubs_after(hours=-1), scrubs_after(hours=22), scrubs_after(days=5)] == [0, 1, 1]


def test_certificate_says_when_the_last_backup_that_holds_the_data_expires(api, tmp_path):
    record(post())
    back_up(tmp_path / "elsewhere")
    jobs.run_here("backup")
    deletion, made_at = erased(), timezone.now()
    jobs.run_here("backup")
    said = certificate(api, deletion)
    expires_at = datetime.fromisoformat(said["backups_expire_at"])
    assert timedelta(days=7, minutes=-5) < expires_at - made_at < timedelta(days=7)
    assert said["backups_out_of_reach"] == 1
