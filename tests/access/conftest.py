import pytest
from django.contrib import auth


@pytest.fixture(autouse=True)
def accounts_read_once(monkeypatch):
    """No role changes here, and reading the account for each of thousands of requests is half of their cost."""
    read, accounts = auth.get_user, {}

    def get_user(request):
        if (key := request.session.session_key) not in accounts:
            accounts[key] = read(request)
        return accounts[key]

    monkeypatch.setattr(auth, "get_user", get_user)


@pytest.fixture
def without_templates(monkeypatch):
    """For thousands of requests where only the status counts. Every view and every check still runs."""
    monkeypatch.setattr("django.template.backends.django.Template.render", lambda *args, **kwargs: "")
    monkeypatch.setattr("ledger.site.admin_site.LedgerSite.each_context", lambda site, request: {})
