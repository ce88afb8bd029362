import re

import httpx
import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from ledger.delivery.http.addresses import NOT_ALLOWED
from ledger.formats.ids import new_id
from ledger.jobs.models import Job
from ledger.recorder import WorkflowEvent, record
from moderation.connectors import events, tasks
from moderation.connectors.models import Connection, Enforcement
from moderation.content.models import Post
from moderation.models import Action, Case
from tests.support import bundles, connecting
from tests.support.accounts import refusal
from tests.support.background import drift, run_jobs, verify, wait_for
from tests.support.database import sql, start_afresh
from tests.support.delivery import deliver
from tests.support.discourse import KEY, Discourse
from tests.support.moderating import done, event_types, made
from tests.support.receiver import LOOPBACK


def test_the_secret_is_shown_once_and_the_key_never(unconnected, api, admin_as):
    owner, body = api("owner"), {"name": "forum", "platform": "discourse", "url": f"{unconnected.url}/", "api_key": KEY}
    first = owner.post("connections/", body, key="k")
    added = made(first)
    assert (added["id"], added["webhook_path"], added["url"]) == ("forum", "/hooks/forum/", unconnected.url)
    paths = ("connections/", "connections/forum/", "history/moderation.connection/forum/")
    later = [owner.post("connections/", body, key="k"), *map(owner.get, paths)]
    later += [
        admin_as("owner").get(f"/admin/connectors/connection/forum/{tab}/")
        for tab in ("change", "history", "do/change")
    ]
    assert {one.status_code for one in later} == {200}
    assert not any(KEY in one.text for one in (first, *later))
    assert owner.post("connections/", body | {"api_key": "another"}, key="k").status_code == 409
    assert not any(added["webhook_secret"] in one.text for one in later)


@pytest.mark.parametrize(
    "wrong",
    [
        *({"name": name} for name in ("a:b", "Forum", "staff", "x" * 41)),
        {"platform": "phpbb"},
        *({"url": url} for url in ("ftp://example.org", "https://a:b@example.org", "https://example.org/?a")),
        {"api_key": "a\r\nHost: b"},
        {"api_username": "é"},
        {"webhook_secret": "short"},
    ],
)
def test_bad_settings_are_refused_by_field(api, wrong):
    body = {"name": "forum", "platform": "discourse", "url": "https://forum.example", "api_key": KEY} | wrong
    assert refusal(api("owner").post("connections/", body)) == (400, "invalid", *wrong)
    assert not Connection.objects.exists()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({}, None),
        ({"key": "another"}, "The platform refused the key. It is wrong, or was revoked."),
        ({"is_down": True}, "The platform is not answering. It gave the status 502."),
        ({"is_admin": False}, "Its user must be an admin"),
        ({"is_read_only": True}, "The key can only read."),
        ({"faults": [("GET", "/", (200, "<html>"))]}, "Its answer was not JSON. Check the address."),
        ({"faults": [("GET", "/", (404, ""))]}, "No Discourse answers at this address."),
        ({"faults": [("GET", "/", (301, ""))]}, "It redirects to another address, which is never followed."),
    ],
)
def test_a_check_says_plainly_what_is_wrong_and_changes_nothing(empty, fault, message):
    vars(empty).update(fault)
    answer = done(empty.owner.post("connections/forum/check/"))
    assert (answer["ok"], set(empty.writes) <= {"PUT /posts/0/recover"}) == (message is None, True)
    assert message in answer["problems"][0] if message else answer["problems"] == []


def test_a_private_address_is_not_reached_unless_it_is_allowed(empty, settings):
    settings.MODLEDGER_WEBHOOK_NETWORKS = []
    assert NOT_ALLOWED in done(empty.owner.post("connections/forum/check/"))["problems"][0]
    assert not empty.requests


def test_the_stored_key_never_goes_to_another_address(empty):
    with Discourse() as elsewhere:
        assert refusal(empty.owner.post("connections/forum/change/", {"url": elsewhere.url})) == (
            400,
            "invalid",
            "api_key",
        )
        done(empty.owner.post("connections/forum/change/", {"url": elsewhere.url, "api_key": "its-own"}))
        connecting.poll("forum")
    assert {request.headers["Api-Key"] for request in elsewhere.requests} == {"its-own"}


def test_a_new_key_sends_what_waited_for_one(forum, desk):
    forum.key = "the-new-key"
    desk.act("hide", "forum:2")
    connecting.enforce()
    done(forum.owner.post("connections/forum/change/", {"api_key": "the-new-key"}))
    run_jobs()
    assert forum.reply["deleted_at"]


def test_after_its_secret_is_replaced_only_the_new_one_signs(forum):
    forum.edit(forum.reply, "New")
    secret = done(forum.owner.post("connections/forum/rotate-secret/"))["webhook_secret"]
    assert forum.post_hook(forum.hooks[0]).status_code == 401
    forum.secret = secret
    forum.deliver()


def test_a_paused_connection_makes_no_request_and_loses_nothing(forum, desk):
    made(forum.owner.post("connections/forum/backfill/"), 202)
    assert done(forum.owner.post("connections/forum/pause/"))["status"] == "paused"
    desk.act("hide", "forum:2")
    forum.edit(forum.first, "Which wax?")
    forum.deliver()
    connecting.enforce()
    connecting.poll("forum")
    assert (list(forum.requests), Post.objects.get(id="forum:1").body) == ([], "Which wax?")
    done(forum.owner.post("connections/forum/resume/"))
    run_jobs()
    assert (forum.writes, forum.health()["backfill"]["status"]) == (["DELETE /posts/2.json"], "completed")


def test_an_enforcement_that_missed_its_job_gets_another(forum, desk):
    desk.act("hide", "forum:2")
    deliver()
    Job.objects.update(status="completed")
    tasks.start_what_is_due()
    run_jobs()
    assert forum.reply["deleted_at"]


def test_deleting_it_keeps_its_content_and_sends_nothing_more(forum, desk):
    desk.act("hide", "forum:2")
    deliver()
    assert forum.owner.delete("connections/forum/").status_code == 200
    assert (forum.owner.get("connections/forum/").status_code, Client().post("/hooks/forum/").status_code) == (404, 404)
    assert (desk.act("hide", "forum:1")["enforcement"], sql("SELECT 1 FROM connectors_link")) == (None, [])
    other = {"name": "forum", "platform": "discourse", "url": "https://another.example", "api_key": KEY}
    assert refusal(forum.owner.post("connections/", other)) == (409, "invalid_transition", "name")
    connecting.enforce()
    assert (forum.writes, Post.objects.count(), Enforcement.objects.get().status) == ([], 2, "dropped")
    forum.connect()
    assert (len(event_types("moderation.connection", "forum")), drift(), verify()["ok"]) == (3, [], True)


def test_adding_the_same_site_again_reads_neither_members_nor_content(forum):
    done(forum.owner.delete("connections/forum/"))
    with CaptureQueriesContext(connection) as queries:
        forum.connect()
    assert not re.findall(r'FROM "(identity_member|content_\w+)"', str(queries.captured_queries))


def test_enforcements_are_filtered_by_an_index():
    asked = (events.EnforcementRequested("forum", "hide", "post", f"forum:{n}", decision_id=str(n)) for n in range(500))
    record(*(WorkflowEvent(new_id(), each) for each in asked))
    sql("ANALYZE connectors_enforcement")
    for field in ("target_id", "decision_id", "status"):
        page = Enforcement.objects.filter(**{field: "failed"}).order_by("-id")[:50]
        assert f"Index Cond: ({field} =" in page.explain()


def test_what_was_never_sent_stands_and_is_listed_when_it_is_added_again(forum, desk):
    desk.act("lock", "forum:1", "thread")
    connecting.enforce()
    done(forum.owner.post("connections/forum/pause/"))
    done(desk.reverse(desk.act("hide", "forum:1", "thread")))
    desk.act("hide", "forum:2"), desk.suspend("forum:2"), desk.act("warn", "forum:2")
    deliver()
    done(forum.owner.delete("connections/forum/"))
    desk.act("hide", "forum:1")
    forum.connect()
    listed = desk.read("enforcements/", waiting="true")
    assert sorted(one["kind"] for one in listed if one["kind"] != "restore") == ["hide", "hide", "suspend", "warn"]
    connecting.enforce()
    connecting.poll("forum")
    assert (Action.objects.exclude(external_id=None).count(), len(forum.writes)) == (0, 1)
    for one in listed:
        done(desk.ann.post(f"enforcements/{one['id']}/retry/"))
    connecting.enforce()
    assert all([forum.first["hidden"], forum.reply["deleted_at"], forum.bob["suspended_till"], forum.topics[2]])


def test_a_decision_from_before_the_connection_is_listed_and_not_undone(unconnected, desk):
    forum = unconnected
    forum.add_post(ann := forum.add_user("ann"), forum.add_topic(ann, "Chains"), "Which oil?")
    desk.suspend("forum:1")
    forum.connect()
    connecting.poll("forum")
    connecting.enforce()
    assert (desk.read("suspensions/")[0]["enforcement"], Action.objects.count(), forum.writes) == ("manual", 0, [])


def test_a_bundle_brings_its_content_to_another_ledger_and_neither_it_nor_its_enforcements(forum, desk):
    desk.act("hide", "forum:2")
    deliver()
    bundle, source = bundles.exported(readable=True), bundles.key()
    start_afresh()
    forum.connect()
    assert bundles.imported(bundle, source)["skipped_by_family"].keys() >= {"connection", "enforcement"}
    connecting.enforce()
    assert (Post.objects.get(hidden=True).id, Enforcement.objects.count(), forum.writes) == ("forum:2", 0, [])


def test_the_guide_checks_the_key_then_shows_what_to_paste_and_starts_the_backfill(unconnected, admin_as):
    forum, owner = unconnected, admin_as("owner")
    forum.add_post(ann := forum.add_user("ann"), forum.add_topic(ann, "Chains"), "Which oil?")
    assert "/admin/connect/discourse/" in owner.get("/admin/connectors/connection/").text
    form = {"name": "forum", "url": forum.url, "api_key": "wrong"}
    refused = owner.post("/admin/connect/discourse/", form).text
    assert ("refused the key" in refused, forum.url in refused, Connection.objects.count()) == (True, True, 0)
    shown = owner.post("/admin/connect/discourse/", form | {"api_key": KEY})
    assert ("http://testserver/hooks/forum/" in shown.text, KEY in shown.text) == (True, False)
    forum.secret = re.search(r'id="secret"[^>]*>(\w+)<', shown.text)[1]
    assert forum.post_hook(forum.hooks[0]).status_code == 200
    run_jobs()
    assert Post.objects.get().body == "Which oil?"

    forum.key = "another"
    page = owner.post("/admin/connectors/connection/forum/do/check/", follow=True).text
    assert ("refused the key" in page, "Completed" in page, "The key works" in page) == (True, True, False)


def test_with_real_processes_a_flag_reaches_the_queue_and_its_decision_the_forum(forum, desk, processes):
    site = processes.serve("up", MODLEDGER_WEBHOOK_NETWORKS=LOOPBACK)
    # Longer than what a stranger may send to any other path.
    advert = forum.add_post(forum.bob, forum.topic, "Buy my snake oil. " * 5000)
    flagged = forum.flag(advert, forum.cy)
    for hook in forum.hooks:
        headers = hook.headers(forum.secret)
        assert httpx.post(f"{site.url}/hooks/forum/", content=hook.body, headers=headers, trust_env=False).is_success
    done(desk.resolve({"case_id": wait_for(Case.objects.first).id}, actions=["hide"], reason="An advert"))
    wait_for(lambda: flagged["status"])
    # The member's message is sent apart from the decision, at any moment.
    acts = [one for one in forum.writes if one != "POST /posts.json"]
    assert acts == ["DELETE /posts/3.json", "PUT /review/1/perform/agree_and_keep"]


def test_metrics_show_its_health(forum, desk, api):
    forum.is_down = True
    desk.act("hide", "forum:2")
    connecting.enforce()
    found = dict(
        re.findall(r'modledger_connection_(\w+){connection="forum"} (\S+)', api("operator").get("/metrics").text)
    )
    assert (found["up"], found["failed_requests"], found["pending_enforcements"]) == ("0.0", "1.0", "1.0")
    assert float(found["last_event_timestamp_seconds"]) > 0 < float(found["lag_seconds"])
