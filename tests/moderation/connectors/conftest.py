import pytest

from tests.support.moderating import Desk
from tests.support.receiver import LOOPBACK


@pytest.fixture(autouse=True)
def loopback_allowed(settings):
    settings.MODLEDGER_WEBHOOK_NETWORKS = [LOOPBACK]


@pytest.fixture
def desk():
    return Desk()
