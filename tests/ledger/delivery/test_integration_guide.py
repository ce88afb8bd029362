"""The code in docs/guides/integration.md, run as it stands there."""

import json
import re
import runpy
import socket
import sqlite3
import sys
from contextlib import closing

from ledger import reading
from ledger.delivery import services
from ledger.delivery.models import Delivery, Subscriber
from ledger.recorder import record
from tests.support.background import wait_for
from tests.support.delivery import deliver
from tests.support.docs import write_examples
from tests.support.facts import order, post, thread
from tests.support.processes import ROOT, free_port
from tests.support.receiver import LOOPBACK

GUIDE = (ROOT / "docs" / "guides/integration.md").read_text()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_receiver_follows_moderators_decisions_and_refuses_another_secret(settings, api, processes, tmp_path):
    settings.MODLEDGER_WEBHOOK_NETWORKS = [LOOPBACK]
    port, moderator = free_port(), api("moderator")
    request = json.loads(re.search(r"-d '(.+)'", GUIDE)[1].replace("9000", str(port)))
    made = api("operator").post("subscriptions/", request).json()
    write_examples("guides/integration.md", tmp_path)
    processes.start("receiver.py", command=[sys.executable], WEBHOOK_SECRET=made["secret"], PORT=str(port))
    wait_for(lambda: is_listening(port))

    def decide(action, post_id):
        body = {"action": action, "target_type": "post", "target_id": post_id, "reason": "A reason"}
        assert moderator.post("actions/", body).status_code == 201
        deliver(failing=True)

    def forum():
        with closing(sqlite3.connect(tmp_path / "forum.db")) as database:
            return database.execute("SELECT id, hidden FROM posts ORDER BY id").fetchall()

    record(thread(), post("p1"), post("p2"))
    decide("hide", "p1")
    decide("hide", "p2")
    decide("restore", "p1")
    assert forum() == [("p1", 0), ("p2", 1)]

    services.rotate_secret(subscriber_id=made["id"])
    Subscriber.objects.update(retired_secrets={})
    decide("restore", "p2")
    assert forum() == [("p1", 0), ("p2", 1)]
    assert Delivery.objects.get().last_error == "It answered 401."


def test_handler_records_an_invoice_for_an_order(tmp_path):
    write_examples("guides/integration.md", tmp_path)
    runpy.run_path(str(tmp_path / "subscribers.py"))
    record(order("o1", {"total": 12}))
    deliver()
    assert [event.payload for event in reading.history("invoice", "o1")] == [{"total": 12}]
