import socket

import pytest

from ledger.delivery.streams import session
from tests.support.jetstream import JetStream
from tests.support.kafka import MockKafka
from tests.support.receiver import LOOPBACK
from tests.support.services import Services


@pytest.fixture(autouse=True)
def on_loopback(settings, held_retries):
    settings.MODLEDGER_WEBHOOK_NETWORKS = [LOOPBACK]
    yield
    session.close_idle(0)


@pytest.fixture
def servers():
    with Services() as running:
        yield running


@pytest.fixture
def jetstream(servers):
    return JetStream(servers.nats())


@pytest.fixture
def kafka():
    with MockKafka() as cluster:
        yield cluster


@pytest.fixture(params=["jetstream", "kafka"])
def broker(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def off_limits():
    """A listener of the test's own, at a loopback address that is not allowed. Nothing may connect to it."""
    with socket.create_server(("127.0.0.2", 0)) as listener:
        yield listener.getsockname()
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
