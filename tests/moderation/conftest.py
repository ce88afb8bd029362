import pytest

from ledger.recorder import record
from tests.support.facts import member, post, thread
from tests.support.moderating import Desk


@pytest.fixture
def desk():
    """Member u1 wrote the thread t1 and its post p1. Member u2 is there to report it."""
    record(member("u1", "author-ada"), member("u2", "reporter-bo"), thread(), post(body="Buy my pills"))
    return Desk()
