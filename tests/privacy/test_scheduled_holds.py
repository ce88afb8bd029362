import pytest

from ledger.admin.links import entity_url, url_of
from ledger.recorder import record
from moderation.content.models import Post
from privacy.models import Deletion
from privacy.services import policies
from tests.support.accounts import refusal
from tests.support.background import drift, run_jobs
from tests.support.facts import ago, fact
from tests.support.moderating import done
from tests.support.privacy import erased, hold, release, requested, settled

pytestmark = pytest.mark.usefixtures("community")


def scheduled(*resource):
    return hold(*resource, reason="The court sits at noon", starts_at=ago(hours=-1))


@pytest.mark.parametrize("resource", [("user", "u1"), ("thread", "t2"), ("post", "p1")])
def test_preview_shows_a_scheduled_hold_and_approval_must_confirm_it(api, resource):
    placed, officer, deletion = scheduled(*resource), api("privacy_officer"), requested()
    path = f"privacy/deletions/{deletion.id}/"
    assert refusal(officer.post(f"{path}approve/")) == (409, "invalid_transition", "confirmed_holds")
    preview = done(officer.get(f"{path}preview/"))
    assert ([each["id"] for each in preview["scheduled_holds"]], preview["kept"]) == ([placed.id], {})
    done(officer.post(f"{path}approve/", {"confirmed_holds": [placed.id]}))
    assert settled(deletion).status == "completed"
    assert placed.id not in api("platform").get("events/").text
    assert drift() == []


def test_admin_asks_for_each_hold_and_again_for_one_placed_while_the_form_was_open(admin_as):
    first, officer, deletion = scheduled("user", "u1"), admin_as("privacy_officer"), requested()
    form = entity_url(deletion.aggregate_type, deletion.id, "command", "approve")
    assert all("The court sits at noon" in officer.get(page).text for page in (url_of(deletion), form))
    second = scheduled("post", "p1")
    assert second.id in officer.post(form, {"confirmed_holds": [first.id]}).text
    assert Deletion.objects.get().status == "pending"
    assert officer.post(form, {"confirmed_holds": [first.id, second.id]}).status_code == 302


def test_hold_that_is_scheduled_after_approval_keeps_its_data():
    blocking = hold()
    deletion = erased()
    later = scheduled("post", "p1")
    release(blocking)
    assert (settled(deletion).status, Post.objects.filter(author_user_id="u1").exclude(body=None).get().id) == (
        "held",
        "p1",
    )
    release(later)
    assert settled(deletion).status == "completed"


def test_policy_does_not_go_ahead_of_a_scheduled_hold():
    record(fact("post.deleted", "p1"))
    scheduled("post", "p1")
    policies.draft(subject="deleted_posts", days=0)
    policies.activate(subject="deleted_posts")
    run_jobs()
    assert Post.objects.get(id="p1").body
