import socket

import psycopg
from celery import shared_task
from django.conf import settings
from django.db import connection

from config import database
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
    ((backend,),) = sql("SELECT pg_backend_pid()")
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
