"""What `test_docs` does with the docs' example app, in a process that has it installed."""

from datetime import timedelta

import pytest
from django.core.cache import cache
from django.test import Client
from django.utils import timezone
from polls import services
from polls.models import Poll

from ledger import broker, entities, erasure, member_export, metrics, retention
from ledger.errors import Denied
from ledger.integrity import installation
from ledger.jobs.models import Job
from ledger.live import frames
from ledger.models import DataKey
from ledger.store import event_store
from privacy.deletions.resumption import resume_deletions
from tests.support.accounts import Api, staff_with
from tests.support.background import run_jobs
from tests.support.delivery import deliver
from tests.support.moderating import Desk, done, made


def moderator():
    client = Client()
    client.force_login(staff_with("moderator"))
    return client


def use_hooks():
    from polls import tasks

    installation.prepare()
    for poll_id in ("1", "charter"):
        services.open_poll(poll_id=poll_id, author_id="u1", question="Tea or coffee?")
    with pytest.raises(Denied, match="A poll must ask a question"):
        services.open_poll(poll_id="2", author_id="u1", question="Tea.")
    assert b"modledger_open_polls 2.0" in metrics.exposition()
    assert retention.is_in_dispute(entities.get(Poll, "1"))
    assert [poll.id for poll in Poll.objects.all() if retention.is_held(poll)] == ["charter"]
    assert retention.held_keys(DataKey.objects.all()) == {DataKey.objects.get(aggregate_id="charter").key_id}

    client, api = moderator(), Api("moderator")
    assert done(api.post("polls/charter/close/"))["closed"]
    assert "/api/v1/polls/{id}/close/" in api.get("/api/schema/").text
    client.post("/admin/polls/poll/1/do/close/")
    assert "closed the poll" in client.get("/admin/polls/poll/1/history/").text
    first = done(api.get("entities/poll/1/", version=1))["state"]
    assert first == {"author_id": "u1", "question": "Tea or coffee?", "closed": False, "days_open": 0}

    deliver()
    assert len(done(Api("platform").get("notifications/", user_id="u1"))["results"]) == 2
    assert client.get("/admin/latest-poll/").text == "1"
    assert "No poll has changed since" in client.get("/admin/polls/poll/1/change/").text
    sealed = [event for event in event_store.sealed(0, 100) if event.aggregate_type == "poll"]
    described = frames.families["poll"].describe(sealed, {"1"})
    assert [payload["event_type"] for _, _, payload in described] == ["poll.opened", "poll.closed"]

    assert "polls.count" in broker.schedule
    tasks.start_counting()
    run_jobs()
    assert Job.objects.get(kind="count_polls").result == {"polls": 2}
    assert [item.fields["question"] for item in member_export.sections["polls"].collect("u1")] == ["Tea or coffee?"] * 2
    assert list(retention.policy_subjects["closed_polls"].expired(timezone.now(), "1")) == ["charter"]

    cache.set_many({"question 1": "Tea?", "votes u1": 3, "backups": [timezone.now() - timedelta(days=1)]})
    assert (None, 1) in [count(timezone.now()) for count in retention.backups_before]
    keys = list(DataKey.objects.filter(aggregate_id="1"))
    assert any(check(keys) for check in retention.leftover_checks)
    erasure.destroy_keys([key.key_id for key in keys], cause="test")
    erasure.close_member("u1", cause="test")
    assert cache.get_many(["question 1", "votes u1"]) == {}
    assert Poll.objects.values_list("question", "closed").get(id="1") == (None, True)
    return "finished"


def moderate():
    installation.prepare()
    services.open_poll(poll_id="1", author_id="u1", question="Who sells cheap pills?")
    services.open_poll(poll_id="2", author_id="u1", question="Tea or coffee?")
    desk, officer, client = Desk(), Api("privacy_officer"), moderator()

    def found(reader):
        deliver()
        return [hit["aggregate_id"] for hit in done(reader.get("search/", q="pills"))["results"]]

    assert found(desk.platform) == ["1"]
    report = desk.report(target="1", target_type="poll")
    assert "cheap pills" in client.get("/admin/moderation/queue/").text
    assert "Hide poll" in client.get(f"/admin/moderation/queue/{report['case_id']}/").text
    done(desk.resolve(report, actions=["hide", "suspend"], reason="An advert"))
    assert desk.state("poll", "1")["hidden"]
    assert "Your poll was hidden from other members." in [each["summary"] for each in desk.read("statements/")]
    assert (found(desk.platform), found(desk.ann)) == ([], ["1"])
    assert "pills" in client.get("/admin/find/", {"q": "pills"}).text
    with pytest.raises(Denied, match="suspended"):
        services.open_poll(poll_id="3", author_id="u1", question="Again?")

    named = {"resource_type": "poll", "resource_id": "1"}
    hold = made(officer.post("privacy/holds/", named | {"reason": "A court asked"}))
    request = made(desk.platform.post("privacy/deletions/", named))
    assert done(officer.post(f"privacy/deletions/{request['id']}/approve/"))["status"] == "held"
    done(officer.post(f"privacy/holds/{hold['id']}/release/", {"reason": "It is over"}))
    resume_deletions()
    run_jobs()
    assert done(officer.get(f"privacy/deletions/{request['id']}/"))["status"] == "completed"
    assert list(Poll.objects.order_by("id").values_list("question", flat=True)) == [None, "Tea or coffee?"]
    assert found(desk.ann) == []
    return "finished"
