"""Outages that the driver does not call operational errors."""

import os
import socket

import psycopg
import pytest
from django.db import connection

from config import pgmq_transport
from config.celery import app
from ledger import db
from ledger.errors import Unavailable


def test_worker_waits_while_the_database_is_read_only(monkeypatch, caplog):
    def read_only(driver):
        driver.read_only = True

    monkeypatch.setattr(db, "use_iso_dates", read_only)
    monkeypatch.setattr(pgmq_transport, "READ_ONLY_SECONDS", 0)
    with app.connection_for_read() as broker:
        assert broker.default_channel.basic_get("modledger") is None
        assert issubclass(psycopg.errors.IdleInTransactionSessionTimeout, broker.connection_errors)
    assert "while the database is read-only" in caplog.text


def test_hot_query_that_cannot_be_sent_is_an_outage():
    db.rows("SELECT 1", hot=True)
    with socket.socket(fileno=os.dup(connection.connection.fileno())) as twin:
        twin.shutdown(socket.SHUT_WR)
    connection.connection.pgconn.send_query(b"SELECT 2")
    with pytest.raises(Unavailable):
        db.rows("SELECT 1", hot=True)
    connection.close()
