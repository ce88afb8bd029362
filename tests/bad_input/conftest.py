import socket
import sys
import traceback

import pytest
from django.core.signals import got_request_exception

from ledger import retention
from ledger.delivery import services as delivery
from ledger.delivery.http import addresses
from ledger.operations.forks import services as forks
from ledger.recorder import record
from ledger.site import demo
from privacy.services import policies
from tests.support.background import run_jobs
from tests.support.delivery import deliver
from tests.support.facts import post


@pytest.fixture(autouse=True)
def no_host_is_found(monkeypatch):
    """Every webhook connection starts from this look-up, so no invented URL is resolved or reached."""

    def unknown(url):
        raise socket.gaierror(socket.EAI_NONAME, "These tests look no name up")

    monkeypatch.setattr(addresses, "allowed_addresses", unknown)


@pytest.fixture
def community(settings):
    """The generated demo, which has something at each stage of each workflow."""
    demo.load()
    # Its live automation acts on this.
    record(post("advert", "Cheap seeds", "advertiser-0"))
    settings.MODLEDGER_DELIVERY_ATTEMPTS = 1
    delivery.create_subscription(url="https://hooks.invalid/", event_types=["appeal.*"], position=0)
    forks.create(name="trial")
    policies.draft(subject=next(iter(retention.policy_subjects)), days=3000)
    run_jobs()
    deliver(failing=True)


@pytest.fixture
def crashes():
    """The tracebacks of the requests that failed."""
    found = []

    def note(**_):
        error = sys.exception()
        frames = traceback.extract_tb(error.__traceback__)
        ours = [frame for frame in frames[:-1] if "site-packages" not in frame.filename]
        found.append("".join(traceback.format_list([*ours[-3:], frames[-1]])) + repr(error)[:200])

    got_request_exception.connect(note)
    yield found
    got_request_exception.disconnect(note)
