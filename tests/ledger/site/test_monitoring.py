import time
from datetime import timedelta

import pytest
from django.db import transaction
from django.test import Client
from django.utils import timezone
from django.utils.html import strip_tags
from prometheus_client.parser import text_string_to_metric_families

from ledger import errors
from ledger.delivery import dispatcher
from ledger.delivery import services as delivery
from ledger.formats import ids
from ledger.integrity import installation
from ledger.integrity.verification.nightly import verify_nightly
from ledger.jobs.models import Job
from ledger.log import relay
from ledger.models import Heartbeat
from ledger.recorder import record
from ledger.runtime import heartbeats
from tests.support.accounts import as_operator
from tests.support.background import in_thread, run_jobs, wait_until_blocked
from tests.support.database import count_events, sql, tamper
from tests.support.delivery import deliver
from tests.support.facts import order, post


def scraped(reader):
    families = text_string_to_metric_families(reader.get("/metrics").text)
    return {
        (sample.name.removeprefix("modledger_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_metrics_follow_the_backlog_subscribers_and_jobs(api):
    operator = api("operator")
    deliver()
    record(post("p1"), post("p2"))
    Job.objects.create(kind="replay", status="failed")
    before = scraped(operator)
    assert (before["events_total",], before["unsealed_events",], before["failed_jobs", "replay"]) == (
        count_events(),
        2,
        1,
    )
    relay.seal()
    after = scraped(operator)
    assert (after["events_total",], after["unsealed_events",], after["subscriber_lag_events", "search"]) == (
        count_events(),
        0,
        2,
    )
    assert (after["dead_letters", "search"], after["overdue_privacy_requests",], after["process_up", "relay"]) == (
        0,
        0,
        0,
    )


def test_readiness_notices_a_silent_worker_and_a_relay_that_cannot_seal():
    def readiness():
        response = Client().get("/healthz?all")
        return response.status_code, response.text.strip()

    for name in heartbeats.PROCESSES:
        heartbeats.beat(name)
    assert readiness() == (200, "ok")
    Heartbeat.objects.filter(name="worker").update(seen_at=timezone.now() - timedelta(minutes=1))
    assert readiness() == (503, "not working: worker")
    heartbeats.beat("relay", "The tree is damaged.")
    assert readiness() == (503, "not working: relay, worker")
    assert Client().get("/healthz").status_code == 200


def test_dashboard_and_health_path_say_what_is_far_behind_until_it_catches_up(admin_as, receiver, monkeypatch):
    operator, moderator = admin_as("operator"), admin_as("moderator")
    with as_operator():
        webhook = delivery.create_subscription(url=receiver.url, event_types=["post.*"])
        deliver()
        delivery.pause(subscriber_id=webhook.id)
    for name in heartbeats.PROCESSES:
        heartbeats.beat(name)

    def said(reader):
        notice = reader.get("/admin/").text.partition('id="behind" role="status">')[2].partition("</div>")[0]
        return " ".join(strip_tags(notice).split())

    def health(query="lag"):
        response = Client().get(f"/healthz?{query}")
        return response.status_code, response.text.strip()

    record(post("p1"), post("p2"))
    assert (said(operator), health()) == ("", (200, "ok"))
    monkeypatch.setattr(ids, "time_ns", lambda: time.time_ns() + 200 * 10**9)
    assert said(moderator).startswith("The relay is 3 minutes behind.")
    assert (health(), health("all")) == ((503, "behind: relay"), (200, "ok"))

    relay.seal()
    assert "The subscriber “search” is 3 minutes behind, with 2 events waiting." in said(moderator)
    assert said(moderator).startswith("The delivery worker is not running.")
    heartbeats.beat(dispatcher.HEARTBEAT)
    assert ("relay" in said(moderator), "Webhook" in said(moderator)) == (False, False)
    assert (health()[0], "search" in health()[1], webhook.id in health()[1]) == (503, True, False)

    deliver()
    assert said(operator) == f"{webhook} is 3 minutes behind, with 2 events waiting. It is paused. Open it"
    assert (said(moderator), health()) == ("", (200, "ok"))


def test_two_processes_may_both_give_the_first_sign_of_life():
    with transaction.atomic():
        heartbeats.beat("relay", "The first")
        second = in_thread(lambda: heartbeats.beat("relay"))
        wait_until_blocked()
    second.result(30)
    assert heartbeats.trouble("relay") == ""


def test_nightly_verification_runs_once_a_night_and_its_failure_shows_on_the_dashboard(admin_as):
    record(order())
    relay.seal()
    verify_nightly()
    assert not Job.objects.exists()
    tamper("UPDATE ledger_checkpoints SET created_at = created_at - interval '1 day'")
    tamper("UPDATE ledger_events SET actor_id = 'x'")
    for _ in range(2):
        verify_nightly()
        run_jobs()
    assert Job.objects.count() == 1
    assert "A column was changed" in admin_as("operator").get("/admin/").text
    Job.objects.update(created_at=timezone.now() - timedelta(days=1))
    verify_nightly()
    assert Job.objects.count() == 2


@pytest.mark.parametrize(("name", "value"), [("lock_timeout", "0"), ("default_transaction_isolation", "serializable")])
def test_database_setting_that_would_break_a_promise_stops_the_program(name, value):
    sql(f"SET {name} = '{value}'")
    try:
        with pytest.raises(errors.Misconfigured, match=name):
            installation.prepare()
    finally:
        sql(f"RESET {name}")


@pytest.mark.parametrize("path", ["/healthz", "/metrics"])
def test_probe_by_ip_address_is_answered_and_nothing_else_is(api, path):
    client = api("operator").client
    assert client.get(path, headers={"Host": "10.1.2.3:8000"}).status_code == 200
    assert client.get("/api/v1/events/", headers={"Host": "10.1.2.3:8000"}).status_code == 400
