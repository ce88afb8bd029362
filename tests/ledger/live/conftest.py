import pytest

from tests.support.sockets import serving


@pytest.fixture
def open_socket(monkeypatch):
    # With no polling, a frame that arrives proves that NOTIFY or a new LISTEN brought it.
    monkeypatch.setattr("ledger.live.hub.POLL_SECONDS", 600)
    with serving() as opener:
        yield opener
