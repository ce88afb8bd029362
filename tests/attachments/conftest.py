import pytest

from ledger import retention


@pytest.fixture
def platform(api):
    return api("platform")


@pytest.fixture
def moderator(api):
    return api("moderator")


@pytest.fixture
def held(monkeypatch):
    """The ids in this set are under a retention hold."""
    ids = set()
    monkeypatch.setattr(retention, "hold_checks", [lambda state: state.id in ids])
    return ids


@pytest.fixture(params=["folder", "s3"])
def any_storage(request):
    if request.param == "s3":
        request.getfixturevalue("s3")
