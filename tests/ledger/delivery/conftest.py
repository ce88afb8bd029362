import pytest

from ledger.delivery import handlers


@pytest.fixture(autouse=True)
def only_the_tests_own_handlers(monkeypatch):
    monkeypatch.setattr(handlers, "registered", {})
