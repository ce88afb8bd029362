import pytest

from ledger.delivery import handlers, retries, services
from ledger.runtime.hooks import Registry
from tests.support.accounts import as_operator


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
def webhook(receiver, held_retries):
    return services.create_subscription(url=receiver.url, event_types=["*"])
