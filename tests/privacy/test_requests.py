from datetime import UTC, datetime, timedelta
from threading import Barrier

import pytest
from django.utils import timezone

from ledger.formats import times
from ledger.recorder import WorkflowEvent, record
from moderation.content.models import Post
from privacy import events
from privacy.deletions import deadlines
from privacy.models import Deletion
from privacy.services import deletions
from tests.support.accounts import refusal, staff_with
from tests.support.background import in_thread, run_jobs
from tests.support.database import count_events
from tests.support.facts import ago, fact, order, post
from tests.support.privacy import erased, requested

pytestmark = pytest.mark.usefixtures("community")
PATH = "privacy/deletions/"
ADA = {"resource_type": "user", "resource_id": "u1"}


def test_request_goes_from_pending_through_approved_to_completed(api):
    platform, officer = api("platform"), api("privacy_officer")
    filed = platform.post(PATH, ADA)
    assert (filed.status_code, filed.json()["status"]) == (201, "pending")
    path = f"{PATH}{filed.json()['id']}/"
    run_jobs()
    assert Post.objects.get(id="p3").body == "Ada's reply"

    assert refusal(platform.post(f"{path}approve/"))[0] == 403
    assert officer.post(f"{path}approve/").json()["status"] == "approved"
    run_jobs()
    assert platform.get(path).json()["status"] == "completed"
    assert refusal(officer.post(f"{path}approve/"))[:2] == (409, "invalid_transition")


def test_whoever_asked_cannot_approve_unless_they_are_a_team_of_one(api, settings):
    owner = api("owner")
    path = f"{PATH}{owner.post(PATH, ADA).json()['id']}/approve/"
    assert refusal(owner.post(path))[:2] == (403, "forbidden")
    settings.MODLEDGER_TEAM_OF_ONE = True
    assert owner.post(path).json()["status"] == "approved"


def test_rejection_needs_a_reason_and_allows_a_new_request(api):
    officer, first = api("privacy_officer"), requested()
    assert refusal(officer.post(f"{PATH}{first.id}/reject/", {"reason": " "})) == (400, "invalid", "reason")
    rejected = officer.post(f"{PATH}{first.id}/reject/", {"reason": "Not them"}).json()
    assert (rejected["status"], rejected["reason"]) == ("rejected", "Not them")
    assert [api(role).get(PATH).json()["results"][0]["reason"] for role in ("auditor", "platform")] == [
        "Not them",
        None,
    ]
    assert officer.post(PATH, ADA).status_code == 201


def test_second_request_gives_the_open_one(api):
    first, again = requested(), api("platform").post(PATH, ADA)
    assert (again.status_code, again.json()["id"]) == (200, first.id)


def test_repeated_request_counts_from_the_earlier_receipt(api):
    first, platform, earlier = requested(), api("platform"), ago(days=40)
    for received_at in (earlier, ago(days=2)):
        again = platform.post(PATH, ADA | {"received_at": received_at.isoformat()})
        assert (again.status_code, again.json()["id"], again.json()["overdue"]) == (200, first.id, True)
    assert (Deletion.objects.get().received_at, count_events("privacy.deletion_backdated")) == (earlier, 1)


@pytest.mark.parametrize(("days_ago", "months"), [(10, 3), (40, 1)])
def test_extension_outlasts_an_earlier_receipt_only_if_it_still_came_in_time(days_ago, months):
    deletions.extend(request_id=requested().id, reason="Complex")
    again = requested(received_at=ago(days=days_ago))
    assert again.due_at == times.months_after(again.received_at, months)


def test_overdue_request_cannot_be_extended(api):
    late = requested(received_at=ago(days=40))
    assert refusal(api("privacy_officer").post(f"{PATH}{late.id}/extend/", {"reason": "Complex"}))[0] == 409


def test_request_that_the_first_release_extended_late_never_reads_in_time(admin_as):
    late = requested(received_at=ago(days=40))
    record(WorkflowEvent(late.id, events.DeletionExtended(*late.names, ago(days=-50))))
    erased()
    page = admin_as("privacy_officer").get(f"/admin/privacy/deletion/{late.id}/change/").text
    assert (", late</dd>" in page, "in time" in page) == (True, False)


def test_simultaneous_requests_open_one():
    start = Barrier(4)
    futures = [in_thread(lambda: (start.wait(), requested().id)[1]) for _ in range(4)]
    assert len({future.result() for future in futures}) == count_events("privacy.deletion_requested") == 1


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"resource_type": "user", "resource_id": "nobody"}, (404, "not_found", "resource_id")),
        ({"resource_type": "post", "resource_id": "t1"}, (404, "not_found", "resource_id")),
        ({"resource_type": "order", "resource_id": "o1"}, (400, "invalid", "resource_type")),
        ({"resource_type": "user", "resource_id": "a\0"}, (400, "invalid", "resource_id")),
        (ADA | {"received_at": "0001-01-01"}, (400, "invalid", "received_at")),
        (ADA | {"received_at": "2999-01-01"}, (400, "invalid", "received_at")),
        ({"resource_type": "user", "resource_id": "staff:anyone"}, (403, "forbidden", None)),
    ],
)
def test_bad_request_is_refused_and_records_nothing(api, body, expected):
    assert refusal(api("platform").post(PATH, body)) == expected
    assert count_events("privacy.%") == 0


def test_token_is_no_member_to_erase(api):
    platform = api("platform")
    platform.post(PATH, ADA)
    assert refusal(platform.post(PATH, ADA | {"resource_id": platform.token.id})) == (404, "not_found", "resource_id")


def test_current_staff_cannot_be_erased(api):
    body = {"resource_type": "staff", "resource_id": staff_with("moderator").id}
    assert refusal(api("privacy_officer").post(PATH, body))[:2] == (409, "invalid_transition")


@pytest.mark.parametrize(
    "trace",
    [
        post("p9", "Text", "u9"),
        order("o9", {"a": 1}, subject_id="u9"),
        fact("post.deleted", "p1", actor_id="u9"),
    ],
    ids=["author", "subject", "actor"],
)
def test_member_known_only_by_id_can_be_erased(trace):
    record(trace)
    deletion = erased("user", "u9")
    assert deletion.status == "completed"
    assert not deletion.resource.live_keys().exists()


@pytest.mark.parametrize(
    ("received", "due", "extended"),
    [
        ("2024-01-31", "2024-02-29", "2024-04-30"),
        ("2025-01-31", "2025-02-28", "2025-04-30"),
        ("2024-12-15", "2025-01-15", "2025-03-15"),
    ],
)
def test_request_is_due_a_calendar_month_after_receipt_and_extends_once(api, days_pass, received, due, extended):
    officer = api("privacy_officer")
    days_pass((datetime.fromisoformat(f"{received}T00:00Z") - datetime.now(UTC)).days + 5)
    filed = officer.post(PATH, ADA | {"received_at": received}).json()
    assert filed["due_at"] == f"{due}T00:00:00Z"
    path = f"{PATH}{filed['id']}/extend/"
    assert refusal(officer.post(path)) == (400, "invalid", "reason")
    assert officer.post(path, {"reason": "Complex"}).json()["due_at"] == f"{extended}T00:00:00Z"
    assert refusal(officer.post(path, {"reason": "Again"}))[:2] == (409, "invalid_transition")


def test_overdue_requests_show_until_they_end(api, admin_as):
    late = requested(received_at=timezone.now() - timedelta(days=40))
    requested("user", "u2")
    assert deadlines.overdue_count() == 1
    assert [row["id"] for row in api("auditor").get(PATH, overdue="true").json()["results"]] == [late.id]
    assert "1 overdue" in admin_as("privacy_officer").get("/admin/").text
    assert "Deletion requests" not in admin_as("moderator").get("/admin/").text

    erased()
    assert deadlines.overdue_count() == 0
    assert late.due_at < Deletion.objects.get(id=late.id).ended_at < datetime.now(UTC)


def test_open_requests_are_listed_by_due_date_across_pages(api):
    officer = api("privacy_officer")
    first, last, second = [
        requested(*name, received_at=timezone.now() - timedelta(days=days)).id
        for name, days in ((("user", "u1"), 50), (("user", "u2"), 1), (("post", "p1"), 40))
    ]
    ended = erased("thread", "t1").id

    def listed(**query):
        page = officer.get(PATH, limit=2, **query).json()
        rest = officer.get(page["next"]).json()["results"] if page["next"] else []
        return [row["id"] for row in page["results"] + rest]

    assert listed(open="true") == listed(status="pending") == [first, second, last]
    assert (listed(overdue="true"), listed(open="false")) == ([first, second], [ended])
    assert listed() == [ended, second, last, first]
