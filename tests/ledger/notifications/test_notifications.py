from ledger import erasure, member_export
from ledger.formats.ids import new_id
from ledger.log import relay
from ledger.notifications import services
from ledger.notifications.models import Notification
from ledger.recorder import WorkflowEvent
from moderation import events
from tests.support.accounts import refusal
from tests.support.database import count_events
from tests.support.searching import delivered
from tests.support.sockets import serving


def notify(*recipient_ids, occasion=None):
    services.notify(
        recipient_ids=recipient_ids,
        kind=services.kinds["mention"],
        occasion=occasion or new_id(),
        target_type="post",
        target_id="p1",
    )
    relay.seal()
    return Notification.objects.latest("created_at").id


def test_platform_lists_a_members_notifications_and_marks_one_read_once(api):
    platform = api("platform")
    first, second = notify("u1"), notify("u1")
    notify("u2")
    page = platform.get("notifications/", user_id="u1", limit=1).json()
    assert [page["results"][0]["id"], platform.get(page["next"]).json()["results"][0]["id"]] == [second, first]
    for _ in range(2):
        assert platform.post(f"notifications/{first}/read/").json()["status"] == "read"
    assert count_events("ledger.notification_read") == 1
    unread = platform.get("notifications/", user_id="u1", status="unread").json()["results"]
    assert unread == [platform.get(f"notifications/{second}/").json()]
    assert refusal(platform.get("notifications/")) == (400, "invalid", "user_id")
    assert refusal(platform.get("notifications/", user_id="u1", status="x")) == (400, "invalid", "status")
    assert platform.post("notifications/nothing/read/").status_code == 404


def test_nobody_reads_or_marks_what_is_not_theirs(api, admin_as):
    staff_id, platform = admin_as("moderator").staff.id, api("platform")
    staffs, members = notify(staff_id), notify("u1")
    assert platform.get("notifications/", user_id=staff_id).status_code == 403
    assert platform.get(f"notifications/{staffs}/").status_code == 404
    assert platform.post(f"notifications/{staffs}/read/").status_code == 404
    assert staff_id not in [
        (event.get("payload") or {}).get("recipient_id") for event in platform.get("events/").json()["results"]
    ]
    assert api("moderator").get("notifications/", user_id="u1").status_code == 403
    assert api("auditor").post(f"notifications/{members}/read/").status_code == 403
    assert admin_as("owner").post("/admin/notifications/", {"open": staffs}).status_code == 404
    assert count_events("ledger.notification_read") == 0


def test_staff_hear_once_of_a_case_that_somebody_else_gave_them(admin_as):
    moderator, lead = admin_as("moderator"), admin_as("moderator").staff.id
    own = moderator.staff.id
    delivered(
        *[WorkflowEvent(r, events.ReportCreated(r, "post", "p1", "c1", "u2", 1, "Spam")) for r in ("r1", "r2")],
        WorkflowEvent("r1", events.ReportAssigned("r1", "post", "p1", "c1", own), actor_id=own),
        WorkflowEvent("r1", events.ReportEscalated("r1", "post", "p1", "c1", None), actor_id=lead),
        WorkflowEvent("r1", events.ReportAssigned("r1", "post", "p1", "c1", own), actor_id=lead),
        WorkflowEvent("r2", events.ReportAssigned("r2", "post", "p1", "c1", own, leads=False), actor_id=lead),
        WorkflowEvent("r1", events.ReportEscalated("r1", "post", "p1", "c1", own), actor_id=lead),
    )
    page = moderator.get("/admin/notifications/").text
    assert (page.count("assigned a case to you"), page.count("escalated a case to you")) == (1, 1)
    assert 'data-count="2"' in page

    opened = moderator.post("/admin/notifications/", {"open": Notification.objects.earliest("created_at").id})
    assert "/c1/" in opened.url
    assert services.unread(own) == 1
    moderator.post("/admin/notifications/")
    assert services.unread(own) == 0


def test_badge_is_a_snapshot_on_subscribing_and_then_follows_each_change(api, admin_as):
    platform, moderator = api("platform"), admin_as("moderator")
    first = notify("u1")
    with serving() as open_socket:
        client = open_socket(platform)
        snapshot, _ = client.subscribe("notifications:u1")
        assert (snapshot["type"], snapshot["payload"]) == ("notification.badge", {"user_id": "u1", "unread": 1})
        notify("u2", "u1", occasion="second")
        assert client.next()["payload"] == {"user_id": "u1", "unread": 2}
        platform.post(f"notifications/{first}/read/")
        relay.seal()
        assert client.next()["payload"]["unread"] == 1
        services.withdraw(occasions=["second"])
        relay.seal()
        assert client.next()["payload"]["unread"] == 0

        own = f"notifications:{moderator.staff.id}"
        assert open_socket(moderator).subscribe(own)[-1]["type"] == "subscribed"
        for stranger, channel in ((platform, own), (admin_as("moderator"), own), (moderator, "notifications:u1")):
            assert open_socket(stranger).subscribe(channel)[-1]["payload"]["code"] == "forbidden"


def test_erased_member_is_passed_over_and_the_others_are_notified():
    erasure.close_member("u1", cause="test")
    notify("u1", "u2")
    assert (services.unread("u1"), services.unread("u2"), count_events("ledger.denied")) == (0, 1, 0)


def test_export_holds_the_members_own_notifications():
    own = notify("u1")
    notify("u2")
    assert [item.fields["id"] for item in member_export.sections["notifications"].collect("u1")] == [own]
