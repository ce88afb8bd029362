import io
import json
from hashlib import sha256

import pytest
from django.core.management import CommandError
from django.db import DatabaseError, transaction

from ledger import entities, erasure, gates
from ledger.errors import Denied, Invalid, InvalidTransition, NotFound, VersionConflict
from ledger.formats import canonical
from ledger.log import relay, tree
from ledger.models import DataKey
from ledger.operations.forks import services
from ledger.operations.imports import Tally, import_lines
from ledger.recorder import record
from ledger.store import event_store, heads
from moderation.content.models import Post, Thread
from tests.support.accounts import refusal
from tests.support.background import drift, in_thread, run_jobs, verify, wait_until_blocked
from tests.support.database import count_events, sql, tamper
from tests.support.facts import edit, fact, import_bicycles, member, order, post
from tests.support.operations import archive_all, command

TABLES = ("ledger_heads", "ledger_idempotency", "ledger_events")


def body(fork_id, post_id="p1", **when):
    return entities.snapshot(heads.of("post", post_id, fork_id), **when).state["body"]


def rows():
    return [sql(f"SELECT count(*) FROM {table}")[0][0] for table in TABLES]


def test_fork_reads_main_up_to_its_position_and_then_its_own():
    record(post(body="one"), edit(body="two"), edit(body="three"), post("late"))
    services.create(name="trial", position=1)
    assert body("trial") == "two"
    assert heads.of("post", "late", "trial").version == 0
    record(edit(body="forked", fork_id="trial", expected_version=2), edit(body="four"))
    record(fact("post.deleted", "p1", fork_id="trial"))
    assert [body("trial", version=n) for n in (1, 2, 3, 4)] == ["one", "two", "forked", "forked"]
    assert (body("main"), Post.objects.get(id="p1").deleted) == ("four", False)
    events = [event for page in event_store.history(heads.of("post", "p1", "trial")) for event in page]
    assert [(event.fork_id, event.position) for event in events] == [("main", 0), ("main", 1), *[("trial", None)] * 2]
    assert events[2].previous_hash == events[1].audit_hash
    assert verify()["ok"]
    assert drift() == []


def test_rules_of_a_write_follow_the_forks_own_history():
    record(post(), post("late"))
    services.create(name="trial", position=0)
    with pytest.raises(InvalidTransition):
        record(post(fork_id="trial"))
    with pytest.raises(InvalidTransition):
        record(edit("late", fork_id="trial"))
    with pytest.raises(VersionConflict):
        record(edit(fork_id="trial", expected_version=0))
    assert record(post("late", fork_id="trial"))[0].aggregate_version == 1


def test_fork_changes_nothing_of_main():
    record(post())
    services.create(name="trial")
    relay.seal()
    before = tree.latest_checkpoint()
    record(edit(fork_id="trial", idempotency_key="k"), post("p2", fork_id="trial"), order(fork_id="trial"))
    assert relay.seal() == 0
    assert tree.latest_checkpoint() == before
    assert list(Post.objects.values_list("id", "body")) == [("p1", "A body")]
    assert record(edit(fork_id="trial", idempotency_key="k"))[0].repeated
    assert not record(edit(body="Other", idempotency_key="k"))[0].repeated


def test_report_depends_only_on_source_and_position():
    record(post(), edit())
    one, same, other = (json.loads(command("fork", "create", n, "--position", p)) for n, p in ("a1", "b1", "c0"))
    assert one == same != other
    assert (one["source"], one["position"], one["root_hash"]) == ("main", 1, tree.root(2).hex())
    assert one.pop("report_hash") == sha256(canonical.encode(one)).hexdigest()
    assert [line.split("\t")[:2] for line in command("fork", "list").splitlines()] == [
        ["a", "position 1"],
        ["b", "position 1"],
        ["c", "position 0"],
    ]


def test_fork_of_an_empty_ledger_sees_nothing_later():
    assert services.create(name="trial").position is None
    record(post())
    relay.seal()
    assert heads.of("post", "p1", "trial").version == 0


@pytest.mark.parametrize("arguments", [("main",), ("a/b",), ("",), ("a", "--position", "9"), ("a", "--position=-1")])
def test_bad_name_or_position_is_refused(arguments):
    record(post())
    with pytest.raises(CommandError, match=r"name|position"):
        command("fork", "create", *arguments)
    assert count_events("ledger.%") == 0


def test_wipe_removes_only_that_fork_and_frees_its_name_and_keys():
    record(post(idempotency_key="k"))
    for name in ("kept", "trial"):
        services.create(name=name)
    record(edit(body="kept", fork_id="kept", idempotency_key="k"))
    before = rows()
    line = {"event_type": "order.placed", "aggregate_type": "order", "aggregate_id": 1, "payload": {}}
    import_lines(io.BytesIO(canonical.encode(line | {"fork_id": "trial"})), Tally())
    record(edit(body="gone", fork_id="trial", idempotency_key="k"))
    command("fork", "wipe", "trial")
    # The act itself is one event and one head.
    assert rows() == [before[0] + 1, before[1], before[2] + 1]
    with pytest.raises(NotFound):
        body("trial")
    with pytest.raises(NotFound):
        record(edit(fork_id="trial"))
    services.create(name="trial")
    assert (body("main"), body("kept"), body("trial")) == ("A body", "kept", "A body")
    assert not record(edit(body="anew", fork_id="trial", idempotency_key="k"))[0].repeated
    assert verify()["ok"]


def test_large_fork_is_closed_at_once_and_removed_by_a_job(monkeypatch):
    monkeypatch.setattr(services, "WIPE_BATCH_AGGREGATES", 2)
    record(order(0))
    for name in ("trial", "other"):
        services.create(name=name)
        record(*(order(n % 5, fork_id=name) for n in range(10)))
    assert services.wipe(name="trial").status == "wiping"
    with pytest.raises(NotFound):
        record(order(fork_id="trial"))
    with pytest.raises(InvalidTransition, match="still being wiped"):
        services.create(name="trial")
    assert verify()["ok"]
    run_jobs()
    command("fork", "wipe", "other")
    assert (count_events("order.%"), services.existing().count()) == (1, 0)


def test_main_cannot_be_wiped_even_in_sql():
    record(post())
    services.create(name="open")
    with pytest.raises(Invalid):
        services.wipe(name="main")
    for name in ("main", "open"):
        with pytest.raises(DatabaseError, match="being wiped"):
            sql("SELECT ledger_wipe_fork_v1(%s, 10)", [name])
    with transaction.atomic():
        services.wipe(name="open")
        with pytest.raises(DatabaseError, match="append-only"), transaction.atomic():
            sql("DELETE FROM ledger_events")


def test_wipe_waits_for_a_write_and_leaves_nothing_of_it():
    services.create(name="trial")
    with transaction.atomic():
        record(order(fork_id="trial"))
        wiping = in_thread(lambda: services.wipe(name="trial"))
        wait_until_blocked()
        # A stream of writers must not starve it.
        later = in_thread(lambda: record(order("o2", fork_id="trial")))
        wait_until_blocked(2)
    assert wiping.result().status == "wiped"
    assert isinstance(later.exception(), NotFound)
    assert count_events("order.%") == 0


def test_write_that_waited_for_a_wipe_is_refused():
    services.create(name="trial")
    with transaction.atomic():
        services.wipe(name="trial")
        writing = in_thread(lambda: record(order(fork_id="trial")))
        wait_until_blocked()
    assert isinstance(writing.exception(), NotFound)


def test_read_that_a_wipe_overtakes_is_not_called_damage():
    services.create(name="trial")
    record(post(fork_id="trial"))
    head = heads.of("post", "p1", "trial")
    services.wipe(name="trial")
    with pytest.raises(NotFound):
        entities.snapshot(head)


def test_erasure_reaches_forks_and_closes_the_member_there():
    record(post())
    services.create(name="trial")
    record(edit(fork_id="trial"), post("only-here", fork_id="trial"))
    erasure.close_member("u1", cause="test")
    erasure.destroy_keys(list(DataKey.objects.filter(owner="u1").values_list("key_id", flat=True)), cause="test")
    assert (body("trial"), body("trial", "only-here")) == (None, None)
    with pytest.raises(Denied):
        record(edit(fork_id="trial"))
    assert count_events("ledger.denied") == 0
    assert verify()["ok"]


def test_approved_deletion_completes_for_text_that_is_only_in_a_fork(api):
    services.create(name="trial")
    record(post(fork_id="trial"))
    request = api("platform").post("privacy/deletions/", {"resource_type": "user", "resource_id": "u1"}).json()
    officer = api("privacy_officer")
    officer.post(f"privacy/deletions/{request['id']}/approve/")
    run_jobs()
    assert officer.get(f"privacy/deletions/{request['id']}/").json()["status"] == "completed"
    assert body("trial") is None


def test_fork_reads_and_extends_archived_history():
    record(post(body="one"), edit(body="two"))
    services.create(name="trial", position=0)
    record(fact("post.deleted", "p1", fork_id="trial"))
    archive_all()
    record(fact("post.undeleted", "p1", fork_id="trial"))
    assert (body("trial"), body("main")) == ("one", "two")
    assert verify()["ok"]


def test_main_suspension_after_the_fork_does_not_show_in_it(api):
    record(member())
    services.create(name="trial")
    moderator = api("moderator")
    assert moderator.post("suspensions/", {"user_id": "u1", "reason": "Spam"}).status_code == 201
    shown = [moderator.get("entities/user/u1/", fork_id=name).json()["state"] for name in ("main", "trial")]
    assert [state["suspended"] for state in shown] == [True, False]


def test_key_that_a_fork_made_still_serves_main_after_the_wipe():
    services.create(name="trial")
    record(post(body="forked", fork_id="trial"))
    record(post(body="real"))
    services.wipe(name="trial")
    assert body("main", version=1) == "real"
    assert verify()["ok"]


def test_gate_that_judges_by_main_does_not_reach_a_fork():
    services.create(name="trial")
    gates.gate("closed", order=1, event_types=["order.*"])(lambda drafts: [(drafts[0], "Closed.")])
    try:
        record(order(fork_id="trial"))
        with pytest.raises(Denied):
            record(order())
    finally:
        gates.remove("closed")


@pytest.mark.parametrize(
    ("change", "kind"),
    [("UPDATE ledger_events SET actor_id = 'x'", "altered"), ("DELETE FROM ledger_events", "deleted")],
)
def test_verify_finds_damage_in_a_fork(change, kind):
    record(post())
    services.create(name="trial")
    record(edit(fork_id="trial"), edit(fork_id="trial"))
    tamper(f"{change} WHERE fork_id = 'trial' AND aggregate_version = 2")
    assert verify()["damage"]["kind"] == kind


def test_rest_creates_reads_and_wipes(api):
    operator, platform = api("operator"), api("platform")
    record(post())
    assert refusal(platform.post("forks/", {"name": "trial"}))[:2] == (403, "forbidden")
    created = operator.post("forks/", {"name": "trial"}, key="once")
    assert (created.status_code, created.json()["id"], created.json()["report"]["source"]) == (201, "trial", "main")
    assert refusal(operator.post("forks/", {"name": "trial"})) == (409, "invalid_transition", "name")
    event = {"event_type": "post.updated", "aggregate_type": "post", "aggregate_id": "p1", "payload": {"body": "New"}}
    assert platform.post("events/", [event | {"fork_id": "trial"}] * 2, key="k").status_code == 201
    assert platform.get("entities/post/p1/", fork_id="trial").json()["state"]["body"] == "New"
    assert len(platform.get("history/post/p1/", fork_id="trial").json()["results"]) == 3
    assert platform.post("events/", [event], key="k").status_code == 201
    assert [fork["name"] for fork in operator.get("forks/").json()["results"]] == ["trial"]
    assert operator.delete("forks/trial/").json()["status"] == "wiped"
    assert operator.post("forks/", {"name": "trial"}, key="once").json()["status"] == "wiped"
    assert refusal(platform.get("entities/post/p1/", fork_id="trial")) == (404, "not_found", "fork_id")
    assert refusal(platform.get("entities/post/p1/", fork_id="\0"))[0] == 400
    assert [operator.delete(f"forks/{name}/").status_code for name in ("trial", "main", "%00")] == [404, 400, 404]
    operator.post("forks/", {"name": "trial"})
    assert platform.post("events/", [event | {"fork_id": "trial"}] * 3, key="k").status_code == 201


def test_admin_compares_an_entity_with_main(admin_as):
    owner, operator = admin_as("owner"), admin_as("operator")
    record(post("a/b", body="the old text"))
    page = owner.post("/admin/forks/fork/do/create", {"name": "trial"}).url
    record(edit("a/b", body="the <new> text", fork_id="trial"))
    assert "post a/b" in owner.get(page).text
    comparison = owner.get(page, {"aggregate_type": "post", "aggregate_id": "a/b"}).url
    assert "<del>old</del><ins>&lt;new&gt;</ins>" in owner.get(comparison).text
    assert admin_as("moderator").get(page).status_code == 403
    assert operator.post("/admin/forks/fork/named/trial/wipe/", follow=True).status_code == 200
    assert not services.existing().exists()


def test_fork_of_the_real_community_shows_it_as_it_was():
    import_bicycles()
    before = count_events()
    services.create(name="then", position=4000)
    assert count_events() == before + 1
    versions = {
        e.aggregate_id: e.aggregate_version
        for e in event_store.at_positions(range(4001))
        if e.aggregate_type == "thread"
    }
    for thread_id in Thread.objects.values_list("id", flat=True):
        assert heads.of("thread", thread_id, "then").version == versions.get(thread_id, 0)
    record(*(fact("thread.updated", thread_id, {"title": "Tried"}, fork_id="then") for thread_id in versions))
    assert not Thread.objects.filter(title="Tried").exists()
    assert verify()["ok"]
