"""Posts move and change owner; members merge, close their accounts and have profiles."""

import pytest

from ledger import reading
from ledger.errors import Denied, InvalidTransition
from ledger.notifications.models import Notification
from ledger.recorder import record
from moderation.models import Case
from moderation.queries import disputes
from privacy.deletions import previews
from privacy.models import Export
from tests.support import privacy
from tests.support.background import drift
from tests.support.delivery import deliver
from tests.support.facts import ago, edit, fact, member, merge, post, reassign, thread
from tests.support.moderating import done, made
from tests.support.searching import delivered, ids


def revisions(post_id="p1"):
    return [event.payload["body"] for event in reading.history("post", post_id)]


def exported_posts(member_id):
    return [row["body"] for row in privacy.contents(privacy.exported(member_id))["data/posts.json"]]


def record_of(admin_as, member_id):
    return admin_as("moderator").get(f"/admin/moderation/record/{member_id}/").context["record"]


def test_moved_post_follows_its_new_thread_in_search_mentions_and_holds(desk):
    delivered(thread("t2", "Elsewhere"), post("p2", "Hello @reporter-bo", occurred_at=ago(hours=1)))
    delivered(
        fact("post.moved", "p2", {"thread_id": "t2"}),
        fact("post.moved", "p2", {"thread_id": "t3"}, occurred_at=ago(minutes=5)),
    )
    assert ids(desk.ann, "hello", thread_id="t2") == ["p2"]
    desk.act("hide", "t2", "thread"), deliver()
    assert Notification.objects.get().status == "withheld"
    privacy.hold("thread", "t2")
    assert privacy.erased("post", "p2").status == "held"


def test_erasing_the_present_owner_leaves_none_of_the_post(desk):
    record(reassign(body="Now Bo's"), post("p2", "Nobody's", None), reassign("p2"))
    deletion = privacy.erased(resource_id="u2")
    assert deletion.status == "completed"
    assert revisions() == revisions("p2") == [None, None]
    assert desk.state("thread", "t1")["title"] == "A title"


def test_erasing_a_former_owner_leaves_the_present_text(desk):
    record(reassign(body="Now Bo's"))
    export = privacy.exported("u2")
    assert previews.preview(privacy.requested()).erased["post/earlier"] == 1
    assert privacy.erased().status == "completed"
    assert (revisions(), desk.state()["body"]) == ([None, "Now Bo's"], "Now Bo's")
    assert Export.objects.get(id=export.id).status == "expired"
    record(edit())
    assert drift() == []


def test_edits_that_arrive_out_of_order_around_a_change_of_owner_go_with_the_right_owner(desk):
    created = {"thread_id": "t1", "author_user_id": "u1", "body": "First", "url": "https://x.example/2"}
    delivered(
        fact("post.created", "p2", created, occurred_at=ago(days=3)),
        edit("p2", "Newest"),
        reassign("p2", body="Handed", occurred_at=ago(days=1)),
        edit("p2", "Ada's late", occurred_at=ago(days=2)),
    )
    assert "Newest" not in exported_posts("u1")
    privacy.erased()
    assert desk.state("post", "p2").items() >= {"body": "Newest", "author_user_id": "u2", "url": created["url"]}.items()
    assert (revisions("p2"), ids(desk.ann, "newest")) == ([None, None, "Handed", None, "Newest"], ["p2"])
    assert drift() == []


def test_erasing_a_former_owner_warns_of_the_open_case_on_their_text(desk, admin_as):
    report = desk.report()
    delivered(reassign(body="Bo's"))
    assert [case.id for case in disputes.resting_on("user", "u1")[0]] == [report["case_id"]]
    content = admin_as("moderator").get(f"/admin/moderation/queue/{report['case_id']}/").context["content"]
    assert (content["author"], content["owner"]) == ("author-ada", "reporter-bo")


def test_member_can_register_after_news_of_their_merge_but_only_once(desk):
    record(merge("u5", "u1"), member("u5", "late"))
    assert desk.state("user", "u5").items() >= {"username": "late", "merged_into": "u1"}.items()
    with pytest.raises(InvalidTransition):
        record(member("u5"))


@pytest.mark.parametrize(
    ("held", "erasing", "left"), [("u2", "u1", ["Buy my pills", "Bo's"]), ("u1", "u2", ["Buy my pills", None])]
)
def test_hold_on_either_owner_keeps_the_earlier_revisions(desk, held, erasing, left):
    record(reassign(body="Bo's"))
    privacy.hold(resource_id=held)
    assert (privacy.erased(resource_id=erasing).status, revisions()) == ("held", left)


def test_former_owner_exports_only_what_was_theirs(desk):
    record(reassign(body="Bo's"), edit(body="Bo's, edited"))
    assert exported_posts("u1") == ["Buy my pills"]
    assert b"Bo&#x27;s" not in privacy.contents(privacy.exported())["index.html"]
    assert exported_posts("u2") == ["Buy my pills", "Bo's", "Bo's, edited"]


@pytest.mark.parametrize("followed", [True, False])
def test_open_case_and_its_decision_go_to_the_new_owner(desk, admin_as, followed):
    desk.suspend("u3")
    report = desk.report()
    record(reassign(to="u3"))
    if followed:
        deliver()
        assert (record_of(admin_as, "u1")["cases"], record_of(admin_as, "u3")["cases"]) == ("0", "1")
    done(desk.resolve(report, actions=["hide"], reason="Spam"))
    assert desk.read("statements/", user_id="u1") == []
    assert desk.read("statements/", user_id="u3")[0]["summary"] == "Your post was hidden from other members."


@pytest.mark.parametrize("asked_for", ["u1", "u3", "u4"])
def test_erasure_and_export_take_every_merged_account(desk, asked_for):
    record(
        member("u3"),
        post("p3", "Second account", "u3"),
        post("p4", "Third", "u4"),
        merge("u1", "u3"),
        merge("u3", "u4"),
    )
    desk.act()
    files = privacy.contents(privacy.exported(asked_for))
    assert {row["body"] for row in files["data/posts.json"]} == {"Buy my pills", "Second account", "Third"}
    assert len(files["data/decisions.json"]) == 1
    assert privacy.erased(resource_id=asked_for).status == "completed"
    assert [desk.state("post", each)["body"] for each in ("p1", "p3", "p4")] == [None] * 3
    assert (desk.state("user", "u2")["username"], Export.objects.get().status) == ("reporter-bo", "expired")
    for author in ("u1", "u3", "u4"):
        with pytest.raises(Denied):
            record(post("p9", author=author))


@pytest.mark.parametrize(("held", "erasing"), [("u1", "u3"), ("u3", "u1")])
def test_hold_on_either_account_keeps_both(desk, held, erasing):
    record(post("p3", "Second account", "u3"))
    privacy.hold(resource_id=held)
    record(merge("u1", "u3"))
    assert privacy.erased(resource_id=erasing).status == "held"
    assert privacy.erased("post", "p3").status == privacy.erased("post", "p1").status == "held"


def test_record_and_sanctions_follow_a_merge(desk, admin_as):
    earlier = desk.suspend()
    made(desk.ann.post("muted-reporters/", {"user_id": "u1", "reason": "Noise"}))
    record(merge("u1", "u3"))
    with pytest.raises(Denied):
        record(post("p3", author="u3"))
    assert desk.state("user", "u3")["suspended"]
    assert len(desk.read("suspensions/", user_id="u3", status="active")) == 1
    assert desk.report("u3", "t1", "thread")["status"] == "muted"
    assert (desk.act("warn")["user_id"], desk.suspend("u1")["user_id"]) == ("u3", "u3")
    shown = record_of(admin_as, "u3")
    assert (shown["posts"], shown["sanctions"], shown["merged"]) == ("1", 4, ["u1"])
    assert len(desk.read("statements/", user_id="u3")) == 4
    desk.appeal(earlier, "u3")


@pytest.mark.parametrize("others", [0, 20])
def test_merge_into_a_suspended_account_holds_for_the_rest_of_its_batch(desk, others):
    desk.suspend("u1")
    padding = [post(f"other{number}", author="u3") for number in range(others)]
    with pytest.raises(Denied):
        record(merge("u2", "u1"), *padding, post("p3", author="u2"))
    assert len(record(post("p3", author="u2"), merge("u2", "u1"), *padding)) == others + 2


def test_merges_in_one_batch_make_no_circle(desk):
    with pytest.raises(Denied):
        record(merge("u1", "u2"), merge("u2", "u3"), merge("u3", "u1"))
    assert desk.state("user", "u1")["merged_into"] is None


@pytest.mark.parametrize(("merged", "into"), [("u2", "u2"), ("u1", "u2"), ("u3", "u1"), ("u2", "u9"), ("u9", "u2")])
def test_impossible_merge_is_refused(desk, merged, into):
    record(member("u9"), merge("u1", "u3"))
    privacy.erased(resource_id="u9")
    with pytest.raises(Denied):
        record(merge(merged, into))


def test_mention_goes_to_the_present_account_and_not_to_a_closed_one(desk):
    record(member("u3", "cy"), member("u4", "di"), merge("u2", "u3"), fact("user.deleted", "u4"))
    delivered(post("p2", "@reporter-bo @cy @di"))
    assert list(Notification.objects.values_list("recipient_id", flat=True)) == ["u3"]
    assert desk.state("user", "u4").items() >= {"deleted": True, "username": "di"}.items()


def test_bio_is_judged_as_it_was_reported_and_can_be_hidden(desk, admin_as):
    assert desk.try_act("hide", "u1", "user").status_code == 409
    record(fact("user.updated", "u1", {"username": "ada", "display_name": "Ada", "bio": "Buy pills", "language": "de"}))
    report = desk.report(target="u1", target_type="user")
    record(fact("user.updated", "u1", {"username": "ada", "bio": None}))
    content = admin_as("moderator").get(f"/admin/moderation/queue/{report['case_id']}/").context["content"]
    assert content["texts"] == [("Username", "ada"), ("Display name", "Ada"), ("Bio", "Buy pills")]
    assert content["diffs"] == [("Bio", "<del>Buy pills</del>")]
    done(desk.resolve(report, actions=["hide"], reason="An advert"))
    assert desk.read("statements/", user_id="u1")[0]["summary"] == "Your profile was hidden from other members."
    privacy.erased()
    assert [desk.state("user", "u1")[name] for name in ("display_name", "hidden", "language")] == [None, True, "de"]
    assert Case.objects.get().resolution == "upheld"
