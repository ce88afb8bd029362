"""Outages that the driver does not call operational errors."""

import psycopg
import pytest
from django.db import connection

from config import pgmq_transport
from config.celery import app
from ledger import db
from ledger.db import prepared


def test_worker_waits_while_the_database_is_read_only(monkeypatch, caplog):
    def read_only(driver):
        driver.read_only = True

    monkeypatch.setattr(db, "use_iso_dates", read_only)
    monkeypatch.setattr(pgmq_transport, "READ_ONLY_SECONDS", 0)
    with app.connection_for_read() as broker:
        assert broker.default_channel.basic_get("modledger") is None
        assert issubclass(psycopg.errors.IdleInTransactionSessionTimeout, broker.connection_errors)
    assert "while the database is read-only" in caplog.text


def test_hot_query_that_libpq_itself_fails_is_an_outage():
    connection.ensure_connection()
    lost = connection.connection.pgconn.make_empty_result(psycopg.pq.ExecStatus.FATAL_ERROR)
    with pytest.raises(db.OUTAGES):
        prepared._checked(lost)
