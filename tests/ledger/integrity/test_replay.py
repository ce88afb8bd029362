import io

import pytest
from django.core.management import CommandError, call_command
from django.db import transaction

from ledger.formats import limits
from ledger.identity.models import Member
from ledger.integrity import replay
from ledger.jobs import services
from ledger.jobs.models import Job
from ledger.models import OutboxEntry
from ledger.recorder import record
from moderation.content.models import Post, Thread
from tests.support.background import drift, in_thread, wait_for, wait_until_blocked
from tests.support.database import count_events, sql
from tests.support.facts import edit, fact, member, order, post, thread


@pytest.fixture
def community(monkeypatch):
    monkeypatch.setattr(replay, "BATCH_AGGREGATES", 3)
    record(member(), thread(), fact("thread.deleted", "t1"), order(), *[post(f"p{n}") for n in range(8)], edit())


def rows():
    return [list(model.objects.order_by("id").values()) for model in (Member, Thread, Post)]


def replayed(*scope):
    return services.run_here("replay", **replay.params_for(*scope)).result


def test_emptied_tables_are_rebuilt_identically_and_nothing_is_recorded(community):
    before = (rows(), count_events(), OutboxEntry.objects.count())
    sql("TRUNCATE identity_member, content_thread, content_post")
    assert replayed()["repaired"] == 10
    assert (rows(), count_events(), OutboxEntry.objects.count()) == before


def test_replay_keeps_to_its_scope(community):
    sql("UPDATE content_post SET hidden = true; UPDATE content_thread SET deleted = false")
    assert replayed("post", "p1")["repaired"] == 1
    assert replayed("post")["repaired"] == 7
    assert [(item["aggregate_type"], item["field"]) for item in drift()] == [("thread", "deleted")]


def test_check_lists_drift_field_by_field_without_text_and_changes_nothing(community):
    sql("UPDATE content_post SET body = 'Vandalised', thread_id = 't9' WHERE id = 'p1'")
    sql("DELETE FROM content_post WHERE id = 'p2'")
    before, output = rows(), io.StringIO()
    with pytest.raises(CommandError, match="2 entities have drifted"):
        call_command("replay", "--check", stdout=output)
    assert sorted(output.getvalue().splitlines()) == [
        "post 'p1': body: the value differs",
        "post 'p1': thread_id: is 't9', should be 't1'",
        "post 'p2': (row): is 'missing', should be 'present'",
    ]
    assert rows() == before
    assert not any(text in str(Job.objects.get().result) for text in ("Vandalised", "edited"))


def test_row_that_no_event_accounts_for_is_removed(community):
    sql("UPDATE content_post SET id = 'stray' WHERE id = 'p3'")
    assert replayed()["repaired"] == 2
    assert sorted(Post.objects.values_list("id", flat=True)) == [f"p{n}" for n in range(8)]


def test_replay_waits_for_a_live_write_and_does_not_undo_it(community):
    sql("DELETE FROM content_post")
    with transaction.atomic():
        record(edit("p4", "Written meanwhile"))
        replaying = in_thread(replayed)
        wait_until_blocked()
    assert replaying.result(30)["repaired"] == 7
    assert Post.objects.get(id="p4").body == "Written meanwhile"


def test_replay_does_not_wait_for_a_writer_where_the_state_is_sound(community):
    with transaction.atomic():
        record(edit("p4", "Written meanwhile"))
        assert in_thread(replayed).result(4)["drifted"] == 0


def test_long_chain_of_large_events_is_folded_across_pages(monkeypatch):
    monkeypatch.setattr(limits, "READ_BYTES", 10_000)
    record(post(), *[edit(body=f"{n} " * 1000) for n in range(20)], post("p2"))
    sql("DELETE FROM content_post")
    replayed()
    assert Post.objects.values_list("version", "body").get(id="p1") == (21, "19 " * 1000)


def test_replay_resumes_after_its_worker_is_killed(processes):
    for start in range(0, 2500, 500):
        record(*[post(f"p{n}") for n in range(start, start + 500)])
    sql("TRUNCATE content_post")
    job = services.start("replay", **replay.params_for("post"))
    with transaction.atomic():
        sql("SELECT 1 FROM ledger_heads WHERE aggregate_type = 'post' ORDER BY stream DESC LIMIT 1 FOR UPDATE")
        worker = processes.start("worker", MODLEDGER_LEASE_SECONDS="4")
        wait_for(lambda: Post.objects.count() == 2499)
        worker.kill()
        worker.wait()
    processes.start("worker")
    processes.start("beat")
    wait_for(lambda: Job.objects.get(id=job.id).status == "completed")
    job.refresh_from_db()
    assert (job.done, job.result["repaired"], Post.objects.count()) == (2500, 2500, 2500)


@pytest.mark.parametrize("declared", [(), ("thread_id",)])
def test_job_quotes_no_text_of_a_model_that_forgets_to_declare_it(monkeypatch, declared):
    monkeypatch.setattr(Post, "personal_fields", declared)
    record(post(body="A secret"))
    sql("UPDATE content_post SET body = 'Another secret'")
    assert [(item["field"], item["stored"], item["expected"]) for item in drift()] == [("body", None, None)]
