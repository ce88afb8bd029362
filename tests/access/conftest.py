import pytest


@pytest.fixture
def without_templates(monkeypatch):
    """For thousands of requests where only the status counts. Every view and every check still runs."""
    monkeypatch.setattr("django.template.backends.django.Template.render", lambda *args, **kwargs: "")
    monkeypatch.setattr("ledger.admin.site.LedgerSite.each_context", lambda site, request: {})
