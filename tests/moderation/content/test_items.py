"""An item has all that a post has."""

import pytest

from ledger import reading
from ledger.recorder import NewEvent, record
from moderation.content.models import Item
from privacy.services import policies
from tests.support import privacy, uploads
from tests.support.accounts import refusal
from tests.support.background import drift
from tests.support.facts import ago, item, item_fact, record_as_first_release
from tests.support.moderating import done, made
from tests.support.searching import delivered, hits

ITEM = "content.item"
BIKE = {"title": "Red bike", "price": "40", "description": "Hardly used"}


def event(**payload):
    created = {"event_type": "content.item.created", "aggregate_type": ITEM, "aggregate_id": "l1"}
    return created | {"payload": {"kind": "listing", "fields": BIKE} | payload}


def test_item_is_reported_hidden_and_restored_on_appeal_under_its_own_noun(desk):
    record(item(kind="profile_picture", fields={}), item("l2", kind="विज्ञापन"))
    report = desk.report(target="l1", target_type=ITEM)
    done(desk.resolve(report, actions=["hide"], reason="Rude"))
    (statement,) = desk.read("statements/", user_id="u1")
    assert statement["summary"] == "Your profile picture was hidden from other members."
    assert (statement["target_kind"], desk.state(ITEM, "l1")["hidden"]) == ("profile_picture", True)
    done(desk.judge(desk.appeal(statement)))
    assert not desk.state(ITEM, "l1")["hidden"]
    assert drift() == []


def test_history_has_a_diff_of_each_field_and_a_late_edit_does_not_win(desk, admin_as):
    record(
        item(fields=BIKE, occurred_at=ago(days=3)),
        item_fact("updated", payload={"fields": {"title": "Red <b>bike</b>", "price": "35"}}, occurred_at=ago(days=1)),
        item_fact("updated", payload={"fields": {"title": "Late"}}, occurred_at=ago(days=2)),
    )
    assert desk.state(ITEM, "l1")["fields"] == {"title": "Red <b>bike</b>", "price": "35"}
    entries = admin_as("moderator").get("/admin/content/item/l1/history/").context["entries"]
    changes = {change.label: change.diff or (change.old, change.new) for change in entries[1].changes}
    assert changes["Price"] == "<del>40</del><ins>35</ins>"
    assert changes["Description"] == ("Hardly used", None)
    assert "<b>" not in changes["Title"]
    assert [(change.label, change.new) for change in entries[0].superseded] == [("Title", "Late")]


@pytest.mark.parametrize(
    ("payload", "field"),
    [
        *(({"kind": kind}, "payload") for kind in ("<b>x</b>", "listing\n", "_")),
        ({"kind": "x" * 41}, "payload.kind"),
        ({"fields": None}, "payload.fields"),
        ({"fields": {"ann@example.org": 40}}, "payload.fields[...]"),
        ({"fields": {str(n): "" for n in range(51)}}, "payload.fields"),
        ({"parent_id": "t1"}, "payload"),
        ({"private": "yes"}, "payload.private"),
    ],
)
def test_bad_item_is_refused_by_field(api, payload, field):
    assert refusal(api("platform").post("events/", event(**payload))) == (400, "invalid", field)


def test_items_are_found_by_any_field_and_by_category(desk):
    delivered(item(fields=BIKE, category_id="bikes"), item("r1", {"text": "Hardly worth it"}, kind="review"))
    assert {(hit["aggregate_id"], hit["kind"]) for hit in hits(desk.ann, "hardly")} == {
        ("l1", "listing"),
        ("r1", "review"),
    }
    assert [hit["aggregate_id"] for hit in hits(desk.ann, "hardly", category_id="bikes")] == ["l1"]


def test_suspension_and_lock_refuse_items_unless_they_were_observed(desk):
    desk.suspend(), desk.act("lock", "t1", "thread")
    for sent, gate in (
        (event(author_user_id="u1"), "suspended_member"),
        (event(parent_type="thread", parent_id="t1"), "locked_thread"),
    ):
        assert desk.platform.post("events/", sent).json()["gate"] == gate
        made(desk.platform.post("events/", sent | {"aggregate_id": gate, "observed": True}))
    assert refusal(desk.platform.post("events/", event() | {"observed": "yes"})) == (400, "invalid", "observed")


def test_queue_filters_by_kind_and_category(desk, admin_as):
    record(item(category_id="bikes"), item("r1", kind="review", parent_type="thread", parent_id="t1"))
    desk.report(), desk.report(target="l1", target_type=ITEM), desk.report(target="r1", target_type=ITEM)
    client = admin_as("moderator")

    def listed(**asked):
        return {row["case"].target_id for row in client.get("/admin/moderation/queue/", asked).context["rows"]}

    assert (listed(type="kind:review"), listed(type=ITEM)) == ({"r1"}, {"l1", "r1"})
    assert (listed(category="bikes"), listed(category="general")) == ({"l1"}, {"p1", "r1"})
    assert [case["target_id"] for case in desk.read("cases/", target_kind="listing", category_id="bikes")] == ["l1"]


@pytest.mark.parametrize(
    ("url", "is_link"),
    [
        ("https://shop.example/l1", True),
        ("HTTP://shop.example", True),
        ("javascript:alert(1)", False),
        ("//x.example", False),
    ],
)
def test_only_web_addresses_become_links(desk, admin_as, url, is_link):
    record(item(url=url))
    client, case_id = admin_as("moderator"), desk.report(target="l1", target_type=ITEM)["case_id"]
    for path in (f"/admin/moderation/queue/{case_id}/", "/admin/content/item/l1/change/"):
        page = client.get(path).text
        assert url in page
        assert (f'href="{url}"' in page) is is_link


def test_bulk_action_and_spam_removal_take_items(desk):
    record(item("l1"), item("l2"), item("l3", author="u2"))
    asked = {"action": "hide", "target_type": ITEM, "author_user_id": "u2", "reason": "Spam"}
    made(desk.ann.post("bulk-actions/", asked))
    assert list(Item.objects.filter(hidden=True).values_list("id", flat=True)) == ["l3"]
    made(desk.ann.post("spam-removals/", {"user_id": "u1", "reason": "Spam"}))
    assert not Item.objects.filter(hidden=False).exists()


def test_items_file_follows_its_hide_and_its_hold(desk):
    record(item())
    file = uploads.scanned(item_id="l1")
    desk.act(target="l1", target_type=ITEM)
    assert desk.platform.get(f"attachments/{file.id}/content/").status_code == 403
    privacy.hold(ITEM, "l1")
    assert privacy.erased("attachment", file.id).status == "held"


def test_hold_on_a_parent_covers_items_at_any_depth_even_in_a_loop(desk):
    inside = {"parent_type": ITEM}
    record(*(item(f"c{n}", author="u2", parent_id=f"c{(n + 1) % 12}", **inside) for n in range(12)))
    privacy.hold(ITEM, "c11")
    assert privacy.erased(ITEM, "c0").status == "held"


def test_item_is_exported_and_erased_with_its_author(desk):
    delivered(item(fields=BIKE, url="https://shop.example/ada"))
    files = privacy.contents(privacy.exported())
    assert [(row["kind"], row["fields"]) for row in files["data/items.json"]] == [("listing", BIKE)]
    assert b"Listing l1" in files["index.html"]
    assert privacy.erased().status == "completed"
    assert Item.objects.values_list("fields", "text", "url").get() == (None, None, None)
    assert hits(desk.ann, "hardly") == []
    assert drift() == []


def test_policy_finds_deleted_items(desk):
    record(item(occurred_at=ago(days=50)), item_fact("deleted", occurred_at=ago(days=40)), item("l2"))
    policy = policies.draft(subject="deleted_items", days=30)
    assert [fate.id for fate in policies.survey(policy, 30)] == ["l1"]


@pytest.mark.parametrize(
    ("event_type", "aggregate_type"),
    [
        ("item.created", "item"),
        ("listing.hidden", "listing"),
        ("content.item.hidden", "item"),
        ("content.published", "content"),
        ("post.moved", "blog_post"),
        ("post.reassigned", "blog_post"),
        ("user.merged", "account"),
        ("user.deleted", "account"),
    ],
)
def test_names_that_a_platform_could_use_in_the_first_release_stay_its_own(desk, admin_as, event_type, aggregate_type):
    own = NewEvent(event_type, aggregate_type, "x1", {"anything": [1]}, "u1")
    record_as_first_release(own)
    delivered(own)
    history = done(desk.platform.get(f"history/{aggregate_type}/x1/"))["results"]
    assert [(each["schema_version"], each["payload"]) for each in history] == [(0, {"anything": [1]})] * 2
    assert [each.data for each in reading.history(aggregate_type, "x1")] == [None, None]
    assert (
        f"recorded {event_type}"
        in admin_as("auditor").get(f"/admin/entities/{aggregate_type.replace('_', '_5F')}/x1/history/").text
    )


def test_search_follows_whatever_an_item_is_part_of(desk):
    delivered(
        item(private=True),
        item("c1", parent_type=ITEM, parent_id="l1"),
        item("c2", BIKE, parent_type=ITEM, parent_id="c1"),
    )
    assert hits(desk.platform, "hardly") == []
    delivered(item_fact("updated", payload={"fields": {}, "private": False}))
    assert len(hits(desk.platform, "hardly")) == 1
    action = desk.act(target="l1", target_type=ITEM)
    assert (hits(desk.platform, "hardly"), delivered()) == ([], [])
    done(desk.reverse(action)), delivered()
    assert len(hits(desk.platform, "hardly")) == 1


def test_suspended_members_file_is_taken_if_it_was_observed(desk):
    desk.suspend()
    sent = [uploads.send(desk.platform, uploads.picture(), observed=observed) for observed in (None, "false", "true")]
    assert [each.status_code for each in sent] == [403, 403, 201]
