import pytest

from moderation.member_pages import messages
from tests.support.moderating import Desk
from tests.support.receiver import LOOPBACK


@pytest.fixture(autouse=True)
def loopback_allowed(settings):
    settings.MODLEDGER_WEBHOOK_NETWORKS = [LOOPBACK]


@pytest.fixture
def desk():
    return Desk()


@pytest.fixture(autouse=True)
def without_messages(monkeypatch):
    """Most tests count a platform's requests. One that wants members' messages too calls this fixture's value."""
    everything = messages.carriers
    monkeypatch.setattr(messages, "carriers", {"mail": everything["mail"]})
    return lambda: monkeypatch.setattr(messages, "carriers", everything)
