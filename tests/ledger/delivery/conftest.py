import pytest

from ledger.delivery import handlers, retries, services
from ledger.runtime.hooks import Registry
from tests.support.accounts import as_operator
from tests.support.receiver import LOOPBACK, Receiver


@pytest.fixture(autouse=True)
def only_the_tests_own_handlers(monkeypatch):
    monkeypatch.setattr(handlers, "registered", Registry("subscriber"))


@pytest.fixture(autouse=True)
def on_the_command_line():
    with as_operator():
        yield


@pytest.fixture
def held_retries(monkeypatch):
    """Retries wait for `skip_the_wait`, however slow the machine is."""
    monkeypatch.setattr(retries, "FIRST_SECONDS", 600)


@pytest.fixture
def receiver(settings):
    settings.MODLEDGER_WEBHOOK_NETWORKS = [LOOPBACK]
    with Receiver() as running:
        yield running


@pytest.fixture
def webhook(receiver, held_retries):
    return services.create_webhook(url=receiver.url, event_types=["*"])
