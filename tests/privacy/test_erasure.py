from io import BytesIO

import pytest
from django.db import transaction

from ledger import retention
from ledger.errors import Denied
from ledger.identity.models import Member
from ledger.jobs import runner
from ledger.jobs.models import Job
from ledger.keys import keyring
from ledger.log import relay
from ledger.operations.imports import Tally, import_lines
from ledger.recorder import record
from ledger.recorder.receipts import is_genuine
from moderation.content.models import Post, Thread
from privacy.models import Deletion
from privacy.scope import coverage
from tests.support.background import drift, in_thread, run_jobs, verify, wait_for, wait_until_blocked
from tests.support.database import count_events, sql, tamper
from tests.support.facts import edit, fact, member, order, post
from tests.support.privacy import approved, erased, settled

pytestmark = pytest.mark.usefixtures("community")


def bodies():
    return dict(Post.objects.values_list("id", "body"))


def test_erasure_takes_the_members_data_and_leaves_everyone_elses(api):
    deletion = erased()
    assert (deletion.status, deletion.erased) == ("completed", {"user": 1, "thread": 1, "post": 2, "order": 1})
    assert bodies() == {"p1": None, "p2": "Bo's reply", "p3": None, "p4": "Bo's own"}
    assert dict(Thread.objects.values_list("id", "title")) == {"t1": None, "t2": "Bo's thread"}
    assert dict(Member.objects.values_list("id", "username")) == {"u1": None, "u2": "bo"}
    platform = api("platform")
    orders, revisions = (platform.get(f"history/{name}/").json()["results"] for name in ("order/o1", "post/p1"))
    assert [event["payload"] for event in orders] == [None, {"street": "Bo's street"}]
    assert [event["metadata"] for event in revisions] == [None, {"ip": "bo-at-work"}]


def test_proofs_receipts_and_replay_hold_after_an_erasure(api, admin_as):
    (receipt,) = record(post("p5", "More", "u1"))
    auditor = api("auditor")
    relay.seal()
    before = auditor.get(f"events/{receipt.event_id}/").json()["audit_hash"]
    erased()
    assert verify()["ok"]
    assert not drift()
    assert is_genuine(receipt.document(), keyring.verifiers())
    assert auditor.get(f"events/{receipt.event_id}/").json()["audit_hash"] == before == receipt.audit_hash
    assert "erased on" in admin_as("moderator").get("/admin/content/post/p5/history/").text


@pytest.mark.parametrize(
    "late",
    [
        post("p9", "New", "u1"),
        edit("p1", "Back again", actor_id="u2"),
        fact("user.updated", "u1", {"username": "ada"}),
        order("o2", {"a": 1}, subject_id="u1"),
        fact("post.deleted", "p2", actor_id="u1", metadata={"ip": "x"}),
    ],
)
def test_later_personal_data_of_an_erased_member_is_denied(late):
    erased()
    with pytest.raises(Denied) as denial:
        record(late)
    assert denial.value.details["gate"] == "erased_member"


def test_retry_and_repeated_import_bring_nothing_back():
    keyed = post("p8", "Once", "u1", idempotency_key="k")
    line = b'{"event_type":"post.updated","aggregate_type":"post","aggregate_id":"p3","payload":{"body":"Imported"}}\n'
    (first,) = record(keyed)
    import_lines(BytesIO(line), Tally())
    erased()
    assert record(keyed) == [first]
    import_lines(BytesIO(line), Tally())
    assert (bodies()["p8"], bodies()["p3"]) == (None, None)


def test_erased_post_goes_alone_and_takes_no_new_text():
    assert erased("post", "p1").erased == {"post": 2}
    with pytest.raises(Denied) as denial:
        record(edit("p1", "Ada's first, again"))
    assert denial.value.details["gate"] == "erased_content"
    record(fact("post.deleted", "p1"), edit("p3", "Ada goes on"))
    assert bodies() == {"p1": None, "p2": "Bo's reply", "p3": "Ada goes on", "p4": "Bo's own"}


@pytest.mark.parametrize("late", [edit("p1", "Back again"), fact("thread.updated", "t1", {"title": "Back again"})])
def test_erased_content_takes_no_new_text_while_the_state_tables_are_empty(late):
    erased(late.aggregate_type, late.aggregate_id)
    tamper("DELETE FROM privacy_deletion")
    with pytest.raises(Denied):
        record(late)


def test_erased_thread_loses_its_title_and_keeps_its_posts():
    before = bodies()
    assert erased("thread", "t1").status == "completed"
    assert Thread.objects.get(id="t1").title is None
    assert bodies() == before


def test_post_with_no_author_goes_only_by_its_own_request():
    record(post("p8", "Anonymous", None), post("p9", "Also anonymous", None))
    erased()
    erased("post", "p8")
    assert (bodies()["p8"], bodies()["p9"]) == (None, "Also anonymous")


def test_write_that_is_under_way_is_erased_too():
    deletion = approved()
    with transaction.atomic():
        record(post("p9", "Just in time", "u1"))
        erasing = in_thread(run_jobs)
        wait_until_blocked()
    erasing.result()
    assert (settled(deletion).status, bodies()["p9"]) == ("completed", None)


def test_write_that_waits_for_the_erasure_is_refused(monkeypatch):
    writes = []

    def write_meanwhile(member_id):
        writes.append(in_thread(lambda: record(post("p9", "Too late", "u1"))))
        wait_until_blocked()

    monkeypatch.setattr(retention, "member_steps", [write_meanwhile])
    erased()
    assert isinstance(writes[0].exception(), Denied)


def test_edit_between_a_posts_erasure_and_its_completion_is_erased():
    deletion = approved("post", "p3")
    runner.run(Job.objects.get(kind="erasure").id)
    record(edit("p3", "Slipped in"))
    assert (settled(deletion).status, bodies()["p3"]) == ("completed", None)


def test_request_is_not_completed_while_an_app_has_leftovers(monkeypatch):
    monkeypatch.setattr(retention, "leftover_checks", [lambda keys: True])
    deletion = erased()
    assert deletion.status == "approved"
    monkeypatch.undo()
    Job.objects.update(due_at=None)
    assert settled(deletion).status == "completed"


def test_approved_request_with_no_job_is_carried_on():
    deletion = approved()
    Job.objects.all().delete()
    assert settled(deletion).status == "completed"


def test_killed_worker_is_taken_over_where_it_stopped(processes):
    record(member("u3"), *(post(f"many{n}", "Text", "u3") for n in range(3 * coverage.PAGE_KEYS)))
    deletion = approved("user", "u3")
    last = deletion.resource.live_keys().latest("key_id")
    with transaction.atomic():
        # The last batch waits for this lock, so the kill falls between batches.
        sql("SELECT FROM ledger_data_keys WHERE key_id = %s FOR UPDATE", [last.key_id])
        worker = processes.start("worker", MODLEDGER_LEASE_SECONDS="5")
        wait_for(lambda: Job.objects.get(kind="erasure").done == 3 * coverage.PAGE_KEYS)
        worker.kill()
        worker.wait()
    assert Deletion.objects.get().status == "approved"
    assert deletion.resource.live_keys().count() == 1

    Job.objects.update(due_at=None)
    assert settled(deletion).erased == {"user": 1, "post": 3 * coverage.PAGE_KEYS}
    assert count_events("privacy.erasure_completed") == 1
    assert verify()["ok"]
