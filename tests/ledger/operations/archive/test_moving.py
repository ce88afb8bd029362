import sys
import time
from datetime import UTC, datetime
from hashlib import sha256

import duckdb
import pytest
from django.core.files.storage import default_storage
from django.core.management import CommandError
from django.db import IntegrityError, transaction
from django.utils import timezone

from ledger.db import locks
from ledger.jobs import runner
from ledger.jobs.models import Job
from ledger.log import relay
from ledger.operations.archive import parquet, services
from ledger.operations.archive.models import Segment
from ledger.recorder import record
from ledger.runtime import conf
from tests.support import facts
from tests.support.accounts import refusal
from tests.support.background import drift, in_thread, planned, run_jobs, verify
from tests.support.database import count_events, sql, tamper
from tests.support.operations import archive_all, command, sealed_events

KILLED = """
import os, sys, django
from unittest import mock
django.setup()
from django.core.management import call_command
with mock.patch(sys.argv[1], side_effect=lambda *_: os._exit(9)):
    call_command("archive", "--before", "2999-01-01")
"""


def orders(count):
    record(*(facts.order(f"o{number % 7}", {"number": number}) for number in range(count)))
    relay.seal()


def stored_files():
    return {f"archive/{name}" for name in default_storage.listdir("archive")[1]}


def test_real_history_comes_back_from_the_archive_byte_for_byte(monkeypatch):
    monkeypatch.setattr(services, "SEGMENT_EVENTS", 3000)
    facts.import_bicycles()
    before = sealed_events()
    assert f"Archived {len(before)} events" in archive_all()
    assert count_events() == count_events("ledger.%")
    assert sealed_events(len(before)) == before
    assert verify()["ok"]
    assert drift() == []
    query = f"SELECT count(*) FROM '{conf.home()}/files/archive/*.parquet' WHERE event_type = 'post.created'"
    assert duckdb.sql(query).fetchall()[0][0] == sum(event.event_type == "post.created" for event in before)


def test_awkward_values_survive_and_duckdb_reads_payloads_as_json():
    record(
        facts.order("\N{SNOWMAN}\n/", {"big": 2**70, "nul": "\0"}, occurred_at="0001-01-01T00:00:00.000001Z"),
        facts.order("o2", {"cents": 250}, occurred_at="9999-12-31T23:59:59.999999Z", metadata={"a": 1}),
    )
    before = sealed_events()
    archive_all()
    assert sealed_events(2) == before
    query = f"SELECT payload->>'cents' FROM '{conf.home()}/files/archive/*.parquet' WHERE aggregate_id = 'o2'"
    assert duckdb.sql(query).fetchall() == [("250",)]


def test_only_sealed_events_recorded_before_the_time_move():
    record(facts.order("old", occurred_at="2999-01-01T00:00:00Z"))
    moment = datetime.now(UTC)
    record(facts.order("new", occurred_at="2001-01-01T00:00:00Z"))
    command("archive", "--before", moment.isoformat())
    assert sql("SELECT aggregate_id FROM ledger_events WHERE aggregate_type = 'order'") == [("new",)]
    assert "Archived 0 events" in command("archive", "--before", moment.isoformat())
    assert count_events("ledger.segment_archived") == 1


def test_large_events_make_short_segments(monkeypatch):
    monkeypatch.setattr(services, "SEGMENT_BYTES", 1000)
    record(*(facts.order(f"o{number}", {"text": "x" * 600}) for number in range(6)))
    archive_all()
    assert [segment.events for segment in Segment.objects.all()] == [2, 2, 2]


def test_segment_after_a_workers_death_is_shorter(monkeypatch):
    monkeypatch.setattr(services, "SEGMENT_EVENTS", 16)
    orders(21)
    job = planned("archive", before="2999-01-01T00:00:00+00:00")
    Job.objects.filter(id=job.id).update(attempts=1)
    run_jobs()
    assert [segment.events for segment in Segment.objects.all()][:2] == [4, 16]


def test_second_archiving_stands_back_and_loses_no_attempt():
    orders(3)
    job = planned("archive", before="2999-01-01T00:00:00+00:00")
    with transaction.atomic():
        locks.serialize("archive")
        in_thread(lambda: runner.run(job.id)).result()
    job.refresh_from_db()
    assert (job.is_open, job.attempts, job.error) == (True, 0, "Another archiving is under way.")


def test_a_date_that_is_not_one_is_refused():
    with pytest.raises(CommandError, match="--before: Must be an ISO 8601"):
        command("archive", "--before", "last year")


def test_a_changed_event_is_not_archived():
    orders(3)
    tamper("UPDATE ledger_events SET payload = '{}' WHERE aggregate_id = 'o1'")
    with pytest.raises(CommandError, match="not those that were signed for"):
        archive_all()
    assert count_events("order.placed") == 3


def test_rows_stay_if_the_file_does_not_read_back_as_the_same_events(monkeypatch):
    orders(3)
    write = parquet.write
    monkeypatch.setattr(parquet, "write", lambda events, file: write(events[:-1], file))
    with pytest.raises(CommandError, match="not archived"):
        archive_all()
    assert (count_events("order.placed"), Segment.objects.count()) == (3, 0)


@pytest.mark.parametrize("point", ["_read_back", "record"])
def test_a_kill_loses_nothing_and_leaves_no_stray_file(processes, point):
    orders(25)
    before = sealed_events()
    killed = processes.start(
        "-c",
        KILLED,
        f"ledger.operations.archive.services.{point}",
        command=[sys.executable],
        PYTHONPATH=":".join(sys.path),
    )
    assert killed.wait(90) == 9, killed.log.read_text()
    assert len(stored_files()) == 1
    assert count_events("order.placed") == 25
    archive_all()
    assert stored_files() == {segment.name for segment in Segment.objects.all()}
    assert sealed_events(25) == before


def test_the_guarded_function_removes_nothing_that_it_cannot_account_for():
    orders(3)
    right = sha256(b"".join(event.audit_hash for event in sealed_events())).digest()

    def remove(first, last, read_back):
        with transaction.atomic():
            if last is not None:
                sizes = {"file_bytes": 0, "total_bytes": 0, "last_recorded_at": datetime.now(UTC)}
                Segment.objects.create(first_position=first, last_position=last, **sizes)
            sql("SELECT ledger_remove_archived_v1(%s, %s)", [first, read_back])
            sql("DELETE FROM ledger_events")

    for arguments, reason in (
        ((0, None, right), "no segment continues"),
        ((1, 2, right), "no segment continues"),
        ((0, 3, right), "no checkpoint covers"),
        ((0, 2, bytes(32)), "does not hold what was sealed"),
        ((0, 2, right), "append-only"),
    ):
        with pytest.raises(IntegrityError, match=reason):
            remove(*arguments)
    assert count_events() == 3


def test_an_operator_archives_from_the_admin_or_rest_and_an_auditor_only_looks(admin_as, api):
    orders(3)
    operator, auditor = admin_as("operator"), admin_as("auditor")
    assert auditor.post("/admin/archive/start/", {"before": "2999-01-01"}).status_code == 403
    assert refusal(api("auditor").post("archives/", {"before": "2999-01-01"}))[0] == 403
    started = operator.post("/admin/archive/start/", {"before": "2999-01-01"})
    assert api("operator").post("archives/", {"before": "2001-01-01"}).status_code == 202
    run_jobs()
    assert {job.status for job in Job.objects.filter(kind="archive")} == {"completed"}
    assert "moved to 1 segment" in operator.get(started.url).text
    assert Segment.objects.get().name in auditor.get("/admin/archive/").text
    assert admin_as("moderator").get("/admin/archive/").status_code == 403
    actors = {event.actor_id for event in sealed_events() if event.event_type == "ledger.segment_archived"}
    assert actors == {operator.staff.id}


def test_preview_counts_what_then_moves_and_moves_nothing(api):
    operator = api("operator")
    orders(3)
    archive_all()
    orders(4)
    first, old = Segment.objects.get().last_position + 1, len(sealed_events())
    time.sleep(0.002)
    before = timezone.now().isoformat()
    time.sleep(0.002)
    orders(2)
    sealed_events()
    preview = operator.get("archives/preview/", before=before).json()
    assert (preview["events"], preview["staying"], preview["bytes"] > 0) == (old - first, 2, True)
    assert f"Would archive {old - first} events" in command("archive", "--before", before, "--dry-run")
    assert f"Archived {old - first} events" in command("archive", "--before", before)
    assert refusal(operator.get("archives/preview/")) == (400, "invalid", "before")
