from datetime import timedelta

import pytest
from django.utils import timezone

from ledger.jobs.models import Job
from ledger.recorder import WorkflowEvent, record
from moderation.content.models import Post
from privacy import events, tasks
from privacy.deletions import destruction
from privacy.services import policies
from tests.support.accounts import refusal
from tests.support.background import drift, in_thread, run_jobs, verify
from tests.support.facts import edit, fact
from tests.support.privacy import hold, release

pytestmark = pytest.mark.usefixtures("community")
PATH = "privacy/policies/"
SUBJECT = "deleted_posts"


def delete(post_id, days_ago):
    record(fact("post.deleted", post_id, occurred_at=timezone.now() - timedelta(days=days_ago)))


def gone():
    tasks.apply_retention_policies()
    run_jobs()
    return set(Post.objects.filter(body=None).values_list("id", flat=True))


def activate(days=30):
    policies.draft(subject=SUBJECT, days=days)
    policies.activate(subject=SUBJECT)


def test_policy_erases_nothing_until_it_is_activated(api):
    delete("p1", 40)
    delete("p2", 20)
    operator = api("operator")
    assert (operator.get(PATH).json()["results"], gone()) == ([], set())
    assert operator.post(PATH, {"subject": SUBJECT, "days": 30}).json()["status"] == "draft"
    assert operator.get(f"{PATH}{SUBJECT}/preview/").json()["items"] == [{"id": "p1", "verdict": "due"}]
    assert gone() == set()

    assert refusal(operator.post(f"{PATH}{SUBJECT}/activate/", {"days": 60}))[0] == 409
    assert operator.post(f"{PATH}{SUBJECT}/activate/").json()["status"] == "active"
    assert gone() == {"p1"}
    assert verify()["ok"]
    assert not drift()


def test_beat_erases_each_post_when_its_time_comes(days_pass):
    delete("p2", 20)
    activate()
    assert gone() == set()
    days_pass(11)
    assert gone() == {"p2"}


def test_stopped_policy_erases_nothing_more():
    delete("p1", 40)
    activate()
    policies.stop(subject=SUBJECT)
    assert gone() == set()


def test_active_policy_goes_on_with_its_days_until_a_change_is_activated(api):
    operator = api("operator")
    activate(30)
    drafted = operator.post(PATH, {"subject": SUBJECT, "days": 0}).json()
    assert (drafted["status"], drafted["days"], drafted["draft_days"]) == ("active", 30, 0)
    delete("p1", 40)
    delete("p2", 20)
    assert gone() == {"p1"}
    assert operator.get(f"{PATH}{SUBJECT}/preview/").json()["items"] == [{"id": "p2", "verdict": "due"}]
    assert refusal(operator.post(f"{PATH}{SUBJECT}/activate/", {"days": 30}))[0] == 409
    changed = operator.post(f"{PATH}{SUBJECT}/activate/", {"days": 0}).json()
    assert (changed["days"], changed["draft_days"], gone()) == (0, None, {"p1", "p2"})
    assert not drift()


def test_drafting_the_days_in_force_drops_the_change():
    activate(30)
    policies.draft(subject=SUBJECT, days=5)
    assert not policies.draft(subject=SUBJECT, days=30).awaits_activation


def test_policy_that_a_draft_of_the_first_release_stopped_stays_stopped():
    delete("p1", 40)
    activate()
    record(WorkflowEvent(SUBJECT, events.PolicyDrafted(1)))
    assert gone() == set()


@pytest.mark.parametrize("resource", [("post", "p1"), ("thread", "t1"), ("user", "u1")])
def test_policy_obeys_holds(api, resource):
    delete("p1", 40)
    delete("p4", 40)
    placed = hold(*resource)
    activate()
    preview = api("privacy_officer").get(f"{PATH}{SUBJECT}/preview/").json()
    assert preview.items() >= {"due": 1, "held": 1, "disputed": 0, "more": False, "examples": ["p4"]}.items()
    operators = api("operator").get(f"{PATH}{SUBJECT}/preview/").json()
    assert (operators["due"], operators["items"], "held" in operators) == (1, [{"id": "p4", "verdict": "due"}], False)
    assert gone() == gone() == {"p4"}
    assert Job.objects.get(kind=policies.RETENTION_JOB).result == {"erased": operators["due"]}
    release(placed)
    assert gone() == {"p1", "p4"}


def test_post_undeleted_just_before_the_lock_stays(monkeypatch):
    delete("p1", 40)
    activate()
    lock = destruction.lock

    def undelete_first(keys):
        in_thread(lambda: record(fact("post.undeleted", "p1"))).result()
        lock(keys)

    monkeypatch.setattr(destruction, "lock", undelete_first)
    assert gone() == set()


def test_late_event_does_not_make_a_deletion_look_older():
    delete("p1", 1)
    record(edit("p1", "From long ago", occurred_at=timezone.now() - timedelta(days=90)))
    activate()
    assert gone() == set()


def test_post_that_a_policy_erased_can_be_written_again():
    delete("p1", 40)
    activate()
    assert gone() == {"p1"}
    record(fact("post.undeleted", "p1"), edit("p1", "A fresh start"))
    assert gone() == set()


@pytest.mark.parametrize(
    ("body", "field"), [({"subject": "posts", "days": 1}, "subject"), ({"subject": SUBJECT, "days": -1}, "days")]
)
def test_bad_policy_is_refused(api, body, field):
    assert refusal(api("operator").post(PATH, body)) == (400, "invalid", field)
