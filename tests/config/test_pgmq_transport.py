import threading

import pytest
from kombu.exceptions import OperationalError

from config.celery import app
from tests.support.processes import free_port


def test_failed_attempt_to_reach_the_broker_leaves_no_pool_running(settings):
    settings.MODLEDGER_LISTEN_DSN = f"postgresql://nobody@127.0.0.1:{free_port()}/nothing"
    before = set(threading.enumerate())
    connection = app.connection_for_write()
    with pytest.raises(OperationalError):
        connection.ensure_connection(max_retries=0)
    assert set(threading.enumerate()) <= before
