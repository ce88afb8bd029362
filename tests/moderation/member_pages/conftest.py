import pytest

from ledger.recorder import record
from tests.support.facts import member, post, thread
from tests.support.moderating import Desk


@pytest.fixture
def desk():
    """Member u1 wrote the thread t1 and its post p1, and u2 wrote p2."""
    record(member("u1"), member("u2"), member("u3"), thread(), post(), post("p2", author="u2"))
    return Desk()
