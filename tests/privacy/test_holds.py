from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from ledger import reading, retention
from ledger.errors import InvalidTransition
from ledger.identity.models import Member
from ledger.jobs import runner
from ledger.jobs.models import Job
from ledger.log import relay
from ledger.recorder import record
from moderation.content.models import Post, Thread
from privacy import tasks
from privacy.models import Deletion, Hold
from privacy.scope import coverage
from privacy.services import deletions
from tests.support.accounts import refusal
from tests.support.background import drift, in_thread, run_jobs, wait_until_blocked
from tests.support.database import count_events, sql, tamper
from tests.support.facts import post
from tests.support.privacy import approved, erased, hold, release, requested, settled

pytestmark = pytest.mark.usefixtures("community")
PATH = "privacy/holds/"


def surviving():
    return {
        *Post.objects.filter(author_user_id="u1", body__isnull=False).values_list("id", flat=True),
        *Thread.objects.filter(author_user_id="u1", title__isnull=False).values_list("id", flat=True),
        *Member.objects.filter(id="u1", username__isnull=False).values_list("id", flat=True),
    }


def steps(deletion):
    return [
        event.stored.event_type.removeprefix("privacy.") for event in reading.history("privacy.deletion", deletion.id)
    ]


def in_days(days):
    return timezone.now() + timedelta(days=days)


@pytest.mark.parametrize(
    ("resource", "kept"),
    [
        (("user", "u1"), {"u1", "t1", "p1", "p3"}),
        (("post", "p3"), {"p3"}),
        (("thread", "t1"), {"t1", "p1"}),
        (("thread", "t2"), {"p3"}),
    ],
)
def test_hold_keeps_what_it_covers_until_it_is_released(resource, kept):
    placed = hold(*resource)
    deletion = erased()
    assert (deletion.status, surviving()) == ("held", kept)
    assert steps(settled(deletion)) == ["deletion_requested", "deletion_approved", "deletion_held"]
    release(placed)
    assert (settled(deletion).status, surviving()) == ("completed", set())
    assert not drift()


@pytest.mark.parametrize("resource", [("user", "u1"), ("thread", "t1"), ("post", "p1")])
def test_request_for_a_held_post_is_held_at_approval(resource):
    hold(*resource)
    assert approved("post", "p1").status == "held"
    assert not Job.objects.filter(kind="erasure").exists()


def test_hold_on_somebody_else_keeps_nothing_of_the_members():
    hold("user", "u2")
    assert (erased().status, surviving()) == ("completed", set())


def test_wholly_held_member_can_go_on_posting():
    hold()
    erased()
    record(post("p9", "Still here", "u1"))
    assert "p9" in surviving()


def test_thread_that_the_ledger_never_saw_can_be_held():
    record(post("p9", "Orphan", "u1", "elsewhere"))
    hold("thread", "elsewhere")
    assert (erased().status, surviving()) == ("held", {"p9"})


def test_hold_added_after_approval_blocks_erasure():
    deletion = approved()
    hold("post", "p1")
    assert steps(settled(deletion))[-1] == "erasure_blocked"
    assert surviving() == {"p1"}


def test_request_waits_for_the_last_of_overlapping_holds():
    first, second = hold("post", "p1"), hold("thread", "t1")
    deletion = erased()
    release(second)
    assert (settled(deletion).status, surviving()) == ("held", {"p1"})
    release(first)
    assert settled(deletion).status == "completed"


def test_hold_released_behind_the_jobs_back_does_not_strand_the_request():
    placed, deletion = hold("post", "p1"), approved()
    runner.run(Job.objects.get(kind="erasure").id)
    release(placed)
    run_jobs()
    assert (Deletion.objects.get(id=deletion.id).status, surviving()) == ("completed", set())


def test_hold_counts_by_the_clock_with_no_worker(days_pass):
    placed = hold("post", "p1", starts_at=in_days(1), ends_at=in_days(3))
    for days, status in enumerate(["scheduled", "active", "active", "expired"]):
        days_pass(days)
        assert Hold.objects.get(Hold.having_status(status)).status == status
        assert retention.is_held(Post.objects.get(id="p1")) == (status != "expired")
    with pytest.raises(InvalidTransition):
        release(placed)


def test_new_hold_counts_on_a_machine_whose_clock_is_behind(days_pass):
    hold("post", "p1")
    days_pass(-1)
    assert retention.is_held(Post.objects.get(id="p1"))


def test_beat_records_an_expiry_once_and_resumes(days_pass):
    hold(ends_at=in_days(1))
    deletion = erased()
    days_pass(2)
    tasks.record_hold_expiries()
    tasks.record_hold_expiries()
    assert count_events("privacy.retention_hold_expired") == 1
    assert settled(deletion).status == "completed"


def test_hold_counts_while_the_state_tables_are_empty():
    hold("thread", "t2")
    deletion = approved()
    tamper("DELETE FROM privacy_hold; DELETE FROM content_post")
    assert settled(deletion).status == "held"
    assert next(reading.history("post", "p3")).payload["body"] == "Ada's reply"


def test_hold_that_wins_the_race_keeps_its_post():
    deletion = approved()
    with transaction.atomic():
        hold("post", "p3")
        erasing = in_thread(run_jobs)
        wait_until_blocked()
    erasing.result()
    assert (steps(deletion)[-1], surviving()) == ("erasure_blocked", {"p3"})


def test_without_its_locks_the_same_hold_would_lose_its_post(monkeypatch):
    approved()
    with transaction.atomic():
        with monkeypatch.context() as patch:
            patch.setattr(coverage, "await_erasers", lambda: None)
            patch.setattr("ledger.db.locks.exclusive", lambda guards: None)
            hold("post", "p3")
        in_thread(run_jobs).result()
    assert surviving() == set()


def test_hold_that_loses_the_race_is_refused(monkeypatch):
    holding = []

    def hold_meanwhile(keys):
        holding.append(in_thread(lambda: hold("post", "p3")))
        wait_until_blocked()

    monkeypatch.setattr(retention, "erasure_steps", [hold_meanwhile])
    assert erased().status == "completed"
    assert isinstance(holding[0].exception(), InvalidTransition)
    assert not Hold.objects.exists()


def test_hold_waits_for_an_app_that_has_asked_about_holds():
    with transaction.atomic():
        assert not retention.is_held(Post.objects.get(id="p1"))
        holding = in_thread(lambda: hold("thread", "t1"))
        wait_until_blocked()
    assert holding.result().status == "active"


def test_reasons_can_be_given_about_an_erased_member_and_go_in_the_end():
    with_post = requested("post", "p3")
    deletions.reject(request_id=with_post.id, reason="secret rejection")
    pending = requested("thread", "t1")
    placed = hold("post", "p1", "secret hold")
    deletion = erased(reason="secret approval")
    assert Hold.objects.get().reason == "secret hold"

    deletions.extend(request_id=deletion.id, reason="secret extension")
    assert release(placed, "secret release").release_reason == "secret release"
    assert settled(deletion).status == "completed"
    deletions.reject(request_id=pending.id, reason="secret afterthought")
    assert "secret" not in str(sql("SELECT * FROM privacy_hold") + sql("SELECT * FROM privacy_reasons"))
    assert sql("SELECT owner FROM ledger_data_keys WHERE erased_at IS NULL AND owner <> 'u2'") == []


def test_confirmed_scheduled_hold_stops_nothing_and_keeps_its_reason_until_it_ends():
    placed = hold(starts_at=in_days(5))
    assert erased(confirmed_holds=[placed.id]).status == "completed"
    assert Hold.objects.get().reason == "A court asked"
    ended = release(placed)
    assert (ended.reason, ended.release_reason) == (None, None)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"reason": ""}, (400, "invalid", "reason")),
        ({"starts_at": "2020-01-01", "ends_at": "2020-02-01"}, (400, "invalid", "ends_at")),
        ({"starts_at": "0001-01-01"}, (400, "invalid", "starts_at")),
        ({"ends_at": "2020-01-01"}, (400, "invalid", "ends_at")),
        ({"starts_at": "2999-01-02", "ends_at": "2999-01-01"}, (400, "invalid", "ends_at")),
        ({"starts_at": "2999-01-02T10:00:00"}, (400, "invalid", "starts_at")),
        ({"resource_id": "p99"}, (404, "not_found", "resource_id")),
    ],
)
def test_bad_hold_is_refused(api, changes, expected):
    body = {"resource_type": "post", "resource_id": "p1", "reason": "Why"} | changes
    assert refusal(api("privacy_officer").post(PATH, body)) == expected


def test_rest_places_lists_and_releases_holds(api):
    officer, body = api("privacy_officer"), {"resource_type": "post", "resource_id": "p1", "reason": "Why"}
    placed, again = officer.post(PATH, body, key="k"), officer.post(PATH, body, key="k")
    assert (placed.status_code, again.status_code, again.json()) == (201, 200, placed.json())
    assert officer.get(PATH, status="active").json()["results"] == [placed.json()]
    path = f"{PATH}{placed.json()['id']}/release/"
    assert refusal(api("auditor").post(path, {"reason": "Done"}))[0] == 403
    assert officer.post(path, {"reason": "Done"}).json()["status"] == "released"
    assert officer.get(PATH, status="active").json()["results"] == []
    entity = f"entities/privacy.hold/{placed.json()['id']}/"
    assert [officer.get(entity, version=n).json()["state"]["status"] for n in (1, 2)] == ["active", "released"]


@pytest.mark.parametrize("role", ["platform", "moderator", "operator", "privacy_officer", "auditor"])
def test_only_officers_auditors_and_owners_learn_of_a_hold(api, admin_as, role):
    gone, placed = hold("thread", "t2", "subpoena"), hold("post", "p1", "subpoena")
    deletion = erased(reason="Despite the subpoena")
    deletions.extend(request_id=deletion.id, reason="Until the subpoena ends")
    deletions.reject(request_id=requested("post", "p2").id, reason="Named in the subpoena")
    release(gone, "subpoena")
    settled(deletion)
    relay.seal()
    client, browser = api(role), admin_as(role)
    paths = ["events/?limit=1000", PATH, f"{PATH}{placed.id}/", "jobs/", "privacy/deletions/"]
    paths += [f"privacy/deletions/{deletion.id}/{part}" for part in ("", "preview/")]
    named = [f"privacy.hold/{placed.id}", f"privacy.deletion/{deletion.id}", f"privacy.reasons/{deletion.id}"]
    named += ["post/p1", "user/u1"]
    paths += [f"{view}/{name}/" for view in ("entities", "history") for name in named]
    pages = ["", "events/", "events/?q=p1", "privacy/hold/", "content/post/p1/change/", "jobs/job/"]
    pages += [f"privacy/deletion/{deletion.id}/{tab}/" for tab in ("change", "history")]
    answers = [*map(client.get, paths), *(browser.get(f"/admin/{page}") for page in pages)]
    seen = "".join(answer.text for answer in answers if answer.status_code == 200)
    secrets = ("subpoena", placed.id, gone.id, "retention_hold")
    assert {secret in seen for secret in secrets} == {role in ("privacy_officer", "auditor")}


def test_operators_drift_report_does_not_say_what_is_held():
    hold("post", "p1", "subpoena")
    hold("post", "p3", "subpoena")
    tamper("DELETE FROM privacy_hold WHERE resource_id = 'p1'; UPDATE privacy_hold SET resource_id = '', reason = ''")
    report = drift()
    assert len({row["aggregate_id"] for row in report}) == 2
    assert not [secret for secret in ("p1", "p3", "subpoena") if secret in str(report)]
