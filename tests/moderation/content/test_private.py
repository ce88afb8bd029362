"""Private text reaches staff only in a case about it."""

import pytest
from django.contrib import admin

from ledger import access, entities
from ledger.models import EventRow
from ledger.notifications.models import Notification
from ledger.operations.forks import services as forks
from ledger.recorder import record
from moderation.content.search.models import Document
from moderation.models import Reading
from privacy.services import policies
from tests.support import privacy, uploads
from tests.support.accounts import Api, as_operator
from tests.support.database import sql
from tests.support.delivery import deliver
from tests.support.facts import ago, edit, fact, item, item_fact, post
from tests.support.moderating import done, made
from tests.support.receiver import LOOPBACK, Receiver
from tests.support.searching import delivered, ids

ITEM = "content.item"
SECRET = "zanzibar"
STAFF_ROLES = [role for role in access.ROLES if role != access.PLATFORM]


def private_thread(thread_id="pm", **envelope):
    payload = {
        "title": f"{SECRET} plans",
        "author_user_id": "u1",
        "private": True,
        "url": f"https://x.example/{SECRET}",
    }
    return fact("thread.created", thread_id, payload, **envelope)


def message(number, room="r1", **more):
    said = {"text": f"{SECRET} {number}"}
    return item(
        f"m{number}",
        said,
        kind="message",
        occurred_at=ago(hours=20 - number),
        parent_type="room",
        parent_id=room,
        private=True,
        **more,
    )


@pytest.fixture
def secrets(desk):
    """Each way to be private: by its own mark, by its thread's that came later, by a move, and by a far ancestor's."""
    whisper = {"thread_id": "t1", "author_user_id": "u1", "body": f"{SECRET} @reporter-bo", "private": True}
    delivered(
        post("pm1", f"{SECRET} first", thread_id="pm", occurred_at=ago(days=60), metadata={"note": SECRET}),
        edit("pm1", f"{SECRET} edited", occurred_at=ago(days=50)),
        edit("pm1", f"{SECRET} late", occurred_at=ago(days=55)),
        fact("post.deleted", "pm1", occurred_at=ago(days=45)),
        fact("post.created", "whisper", whisper),
        post("moved", f"{SECRET} moved @reporter-bo"),
        message(1),
        item_fact("updated", "m1", {"fields": {SECRET: "a field's name is text too"}}),
        *(item(f"c{n}", {"text": SECRET}, parent_type=ITEM, parent_id=f"c{n - 1}" if n else "m1") for n in range(4)),
    )
    delivered(private_thread(), fact("post.moved", "moved", {"thread_id": "pm"}))
    files = [uploads.scanned(name=f"{SECRET}.png", **parent) for parent in ({"post_id": "pm1"}, {"item_id": "c3"})]
    return [
        *(("post", each) for each in ("pm1", "whisper", "moved")),
        *((ITEM, each) for each in ("m1", "c3")),
        *(("attachment", file.id) for file in files),
        ("thread", "pm"),
    ]


def outlets(desk, secrets):
    """Every page and path that shows content, each with something to show."""
    for kind, name in secrets:
        desk.report(target=name, target_type=kind)
    public_case, members_case = desk.report()["case_id"], desk.report(target="u1", target_type="user")["case_id"]
    actions = [desk.act(target=name, target_type=kind)["id"] for kind, name in secrets]
    deletion = privacy.requested("post", "pm1")
    policies.draft(subject="deleted_posts", days=30)
    with as_operator():
        forks.create(name="trial")
    record(edit("pm1", f"{SECRET} in a fork", fork_id="trial"))
    deliver()
    sql("UPDATE content_post SET body = body || ' drifted' WHERE id = 'whisper'")
    lists = [f"/admin/{model._meta.app_label}/{model._meta.model_name}/" for model in admin.site._registry]
    pages = [
        *lists,
        *(f"{each}?q=u1" for each in lists if "content" in each or "attachments" in each),
        *(
            "/admin/",
            "/admin/events/",
            "/admin/quarantine/",
            "/admin/moderation/record/u1/",
            "/admin/moderation/spam/u1/",
        ),
        *(f"/admin/find/?q={word}" for word in ("plans", "edited", "moved", "text")),
        *(f"/admin/content/thread/{each}/read/" for each in ("pm", "t1")),
        *(f"/admin/entities/{each}/" for each in ("user/u1", "thread/t1", "post/p1")),
        *(f"/admin/moderation/queue/{each}/" for each in (public_case, members_case)),
        *(f"/admin/moderation/action/{each}/change/" for each in actions),
        f"/admin/entities/{deletion.aggregate_type.replace('_', '_5F')}/{deletion.id}/",
        "/admin/privacy/policy/deleted_5Fposts/change/",
        "/admin/forks/fork/named/trial/compare/post/pm1/",
    ]
    paths = [
        "events/?limit=1000",
        "attachments/",
        "search/?q=edited",
        "history/post/pm1/?fork_id=trial",
        "entities/post/pm1/?fork_id=trial",
    ]
    for kind, name in secrets:
        pages += [
            f"/admin/entities/{kind}/{name}/{tab}" for tab in ("", "?version=1", "history/", "compare/", "replay/")
        ]
        pages.append(f"/admin/moderation/act/warn/{kind}/{name}/")
        paths += [f"entities/{kind}/{name}/", f"entities/{kind}/{name}/?version=1", f"history/{kind}/{name}/"]
        paths += [f"{view}/{kind}/{name}/?fork_id=trial" for view in ("entities", "history")]
        paths += [f"attachments/{name}/"] if kind == "attachment" else []
    firsts = EventRow.objects.filter(aggregate_id__in=[name for _, name in secrets], aggregate_version__lte=2)
    for event_id in firsts.values_list("event_id", flat=True):
        pages.append(f"/admin/events/{event_id}/")
        paths.append(f"events/{event_id}/")
    return pages, paths


def test_no_outlet_has_private_text_even_for_an_owner(desk, secrets, admin_as):
    pages, paths = outlets(desk, secrets)
    owner, token = admin_as("owner"), Api("owner")
    answers = {page: owner.get(page, follow=True) for page in pages} | {path: token.get(path) for path in paths}
    for kind in ("post", "thread", ITEM):
        asked = {"action": "restore", "target_type": kind, "author_user_id": "u1", "rule": "general", "reason": "Fine"}
        answers[f"bulk {kind}"] = owner.post("/admin/moderation/bulk/", asked)
        assert answers[f"bulk {kind}"].context["preview"].affected
    assert [name for name, answer in answers.items() if SECRET in answer.text] == []
    assert [name for name, answer in answers.items() if answer.status_code != 200] == ["/admin/content/thread/pm/read/"]
    assert not Reading.objects.exists()
    assert all(
        SECRET in desk.platform.get(path).text
        for path in paths
        if "search" not in path and not path.startswith("events/0")
    )


def test_private_content_is_in_no_list_search_or_mention_even_with_its_threads_row_gone(desk, secrets, admin_as):
    assert ids(desk.ann, SECRET) == ids(desk.platform, SECRET) == []
    assert not Document.objects.filter(words=SECRET).exists()
    assert set(Notification.objects.values_list("status", flat=True)) == {"withheld"}
    sql("DELETE FROM content_thread WHERE id = 'pm'")
    client = admin_as("moderator")
    for path, public in (
        ("content/post", ["p1"]),
        ("content/thread", ["t1"]),
        ("content/item", []),
        ("attachments/attachment", []),
    ):
        assert [row.id for row in client.get(f"/admin/{path}/").context["cl"].result_list] == public


def test_thread_that_becomes_public_is_found(desk):
    delivered(private_thread(), post("pm1", "Now for all", thread_id="pm"))
    delivered(fact("thread.updated", "pm", {"title": "Open", "private": False}))
    assert ids(desk.ann, "open", aggregate_type="post") == ["pm1"]


def test_webhook_gets_no_private_text(desk, settings):
    settings.MODLEDGER_WEBHOOK_NETWORKS = [LOOPBACK]
    with Receiver() as receiver:
        made(Api("owner").post("subscriptions/", {"url": receiver.url, "event_types": ["post.*", "content.item.*"]}))
        delivered(message(1), post("p2", "In the open"))
    assert [(data["payload"].get("fields"), data.get("withheld")) for data in receiver.accepted] == [
        (None, ["fields"]),
        (None, None),
    ]
    assert receiver.accepted[1]["payload"]["body"] == "In the open"


def test_case_shows_two_messages_on_either_side_and_records_each_reading(desk, admin_as):
    record(*map(message, range(1, 8)), message(9, room="r2"))
    client, report = admin_as("moderator"), desk.report(target="m4", target_type=ITEM)
    path, version = f"/admin/moderation/queue/{report['case_id']}/", desk.read(f"cases/{report['case_id']}/")["version"]
    for _ in range(2):
        page = client.get(path).text
    assert [number for number in range(10) if f"{SECRET} {number}" in page] == [2, 3, 4, 5, 6]
    assert "read the private content 2 times" in page
    assert SECRET not in client.get(path, headers={"HX-Request": "true"}).text
    shown = {ITEM: ["m2", "m3", "m4", "m5", "m6"]}
    assert list(Reading.objects.values_list("read_by", "shown")) == [(client.staff.id, shown)] * 2
    done(desk.resolve(report, expected_version=version))


def test_private_file_opens_for_staff_only_once_it_or_its_message_has_a_case(desk, admin_as):
    record(message(1))
    file, client = uploads.scanned(item_id="m1"), admin_as("moderator")
    paths = [f"/admin/files/{file.id}/{part}" for part in ("", "thumbnail/", "blurred/")]
    assert [client.get(path).status_code for path in paths] == [403] * 3
    assert b"".join(desk.platform.get(f"attachments/{file.id}/content/").streaming_content)
    desk.report(target="m1", target_type=ITEM)
    assert all(b"".join(client.get(path).streaming_content) for path in paths)
    assert EventRow.objects.filter(event_type="attachment.opened").count() == 2


def test_case_shows_a_threads_items_and_a_replys_parent(desk, admin_as):
    said = {"kind": "message", "parent_type": "thread", "parent_id": "pm"}
    reply = {"kind": "message", "parent_type": ITEM}
    record(
        private_thread(),
        item("a", {"text": "first"}, **said),
        item("b", parent_id="a", **reply),
        item("c", parent_id="b", **reply),
    )
    for target, shown in ((("pm", "thread"), ["a"]), (("b", ITEM), ["a", "b", "c"])):
        page = admin_as("moderator").get(f"/admin/moderation/queue/{desk.report('u2', *target)['case_id']}/")
        assert [row[0].id for row in page.context["surroundings"].rows] == shown


def test_appeal_with_no_case_shows_the_message_and_records_the_reading(desk, admin_as):
    record(message(1))
    appeal = desk.appeal(desk.act(target="m1", target_type=ITEM))
    assert SECRET in admin_as("moderator").get(f"/admin/moderation/appeal/{appeal['id']}/change/").text
    assert Reading.objects.values_list("appeal_id", "shown").get() == (appeal["id"], {ITEM: ["m1"]})


@pytest.mark.parametrize("mains_head_is_last", [False, True])
def test_what_only_a_fork_marks_private_is_withheld_in_its_history(desk, monkeypatch, mains_head_is_last):
    delivered(post("forked", "open"))
    with as_operator():
        forks.create(name="trial")
    record(fact("post.updated", "forked", {"body": SECRET, "private": True}, fork_id="trial"))
    owner, heads_of = Api("owner"), entities.heads_of
    # The order of the two heads is the database's to choose.
    monkeypatch.setattr(
        entities,
        "heads_of",
        lambda streams: sorted(heads_of(streams), key=lambda head: head.fork_id, reverse=mains_head_is_last),
    )
    *_, edited = owner.get("history/post/forked/?fork_id=trial").json()["results"]
    assert (edited["aggregate_version"], edited["payload"]["body"]) == (2, None)
