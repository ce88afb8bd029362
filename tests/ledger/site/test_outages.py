import socket
import time

import psycopg
import pytest
from celery import shared_task
from django.conf import settings
from django.db import OperationalError, connection, transaction

from config import database
from ledger import db, errors
from ledger.models import Heartbeat
from ledger.runtime import heartbeats
from tests.support.background import wait_for
from tests.support.database import sql
from tests.support.processes import free_port, run
from tests.support.services import Services

HINT = """
import kombu.utils.functional
from ledger import broker
from ledger.jobs.tasks import run_job
kombu.utils.functional.sleep = lambda seconds: print("It waited.")
broker.hint(run_job, "1")
"""


def drop_our_connection():
    connection.ensure_connection()
    backend = connection.connection.info.backend_pid
    with psycopg.connect(settings.MODLEDGER_DATABASE_DSN) as other:
        other.execute("SELECT pg_terminate_backend(%s, 30000)", [backend])


@shared_task(name="tests.ask")
def ask(interrupted=False):
    if interrupted:
        drop_our_connection()
    return sql("SELECT 1")


def test_first_request_after_an_outage_succeeds_and_a_sound_connection_is_kept(api):
    auditor = api("auditor")
    drop_our_connection()
    assert auditor.get("events/").status_code == 200
    reconnected = connection.connection
    assert (auditor.get("events/").status_code, connection.connection) == (200, reconnected)


def test_first_task_after_an_outage_succeeds():
    drop_our_connection()
    assert ask.apply().get() == [(1,)]


def test_task_that_meets_an_outage_logs_one_line(caplog):
    ask.apply([True])
    assert [(record.levelname, record.exc_info) for record in caplog.records] == [("WARNING", None)]


def test_server_that_goes_down_as_a_copy_ends_is_an_outage(monkeypatch):
    def go_down_and_answer_twice(server, error):
        drop_our_connection()
        with pytest.raises(psycopg.OperationalError):
            wait_for(server.consume_input)
        raise ValueError("too many values to unpack")

    # The moment cannot be hit at will, so this does what the driver then does.
    monkeypatch.setattr("psycopg._copy.copy_end", go_down_and_answer_twice)
    sql("CREATE TEMPORARY TABLE numbers (number int)")
    with pytest.raises(errors.Unavailable):
        db.copy("COPY numbers FROM STDIN (FORMAT binary)", ["int4"], [[1]])


def test_server_that_goes_down_as_it_commits_gets_503_and_the_retry_succeeds(api, monkeypatch):
    def go_down_and_answer_twice(driver):
        monkeypatch.undo()
        drop_our_connection()
        raise psycopg.InternalError("received 2 results from command 'COMMIT'")

    platform = api("platform")
    event = {"event_type": "order.placed", "aggregate_type": "order", "aggregate_id": 1, "payload": {}}
    monkeypatch.setattr(psycopg.Connection, "commit", go_down_and_answer_twice)
    assert [platform.post("events/", [event], key="k").status_code for _ in range(2)] == [503, 201]


def test_heartbeat_rides_out_a_server_that_goes_down_as_it_begins(monkeypatch):
    def answer_twice(*arguments):
        raise psycopg.InternalError("received 2 results from command 'BEGIN'")

    with monkeypatch.context() as patch:
        patch.setattr(psycopg.Connection, "_start_query", answer_twice)
        heartbeats.beat("relay")
    assert heartbeats.trouble("relay") == "The relay is not running."


@pytest.mark.parametrize("setting", ["transaction_read_only = on", "idle_in_transaction_session_timeout = 1"])
def test_read_only_or_timed_out_transaction_is_an_outage_to_the_orm(setting):
    @transaction.atomic
    def write():
        sql(f"SET LOCAL {setting}")
        time.sleep(0.1)
        Heartbeat.objects.update(problem="")

    with pytest.raises(OperationalError):
        write()


def test_kernel_is_told_to_give_up_on_a_silent_database_host_within_half_a_minute():
    with Services() as services:
        configured, url = database.configured(
            f"postgresql://postgres@127.0.0.1:{services.postgres()}/postgres", "", pooled=False
        )
        with (
            psycopg.connect(url, **configured["OPTIONS"]) as session,
            socket.fromfd(session.fileno(), socket.AF_INET, socket.SOCK_STREAM) as line,
        ):
            assert 0 < line.getsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT) <= 30_000


def test_nobody_waits_for_a_broker_that_is_down():
    done = run("shell", "--no-imports", "-c", HINT, CELERY_BROKER_URL=f"redis://127.0.0.1:{free_port()}/0")
    assert ("did not take ledger.run_job" in done.stderr, done.stdout) == (True, "")
