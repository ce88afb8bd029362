"""Every test starts on an empty installation, and its transactions really commit."""

import pytest
from django.db import connections
from django.test import Client
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from config.celery import app
from ledger.integrity import installation
from ledger.log import backlog, relay
from tests.support.accounts import Api, staff_with
from tests.support.background import in_thread
from tests.support.database import start_afresh
from tests.support.processes import Processes
from tests.support.receiver import LOOPBACK, Receiver

pytest_plugins = ["tests.support.browser", "tests.support.s3", "tests.support.smtp", "tests.support.synapse"]

hypothesis_settings.register_profile(
    "quick", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("quick")


@pytest.fixture(scope="session")
def _database(django_db_blocker):
    with django_db_blocker.unblock():
        installation.prepare()
        yield
        app.pool.force_close_all()
        connections.close_all()


@pytest.fixture(autouse=True)
def empty_installation(_database, monkeypatch):
    monkeypatch.setattr("django.contrib.auth.hashers.PBKDF2PasswordHasher.iterations", 1)
    # Stands in for the relay, whenever something waits for it.
    monkeypatch.setattr(backlog, "_pause", lambda: in_thread(relay.seal).exception())
    start_afresh()


@pytest.fixture
def api():
    """`api("platform")` is a REST client with a new token of that role."""
    return Api


@pytest.fixture
def admin_as():
    """`admin_as("moderator")` is a client that is logged in to the admin; `.staff` is its account."""

    def log_in(*roles):
        client = Client()
        client.staff = staff_with(*roles)
        client.force_login(client.staff)
        return client

    return log_in


@pytest.fixture
def receiver(settings):
    settings.MODLEDGER_WEBHOOK_NETWORKS = [LOOPBACK]
    with Receiver() as running:
        yield running


@pytest.fixture
def processes(empty_installation, tmp_path):
    """Real ModLedger processes on the test's installation."""
    with Processes(tmp_path) as running:
        yield running
