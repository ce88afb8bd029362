from datetime import timedelta

import pytest
from django.utils import timezone

from ledger.recorder import record
from tests.support.facts import edit, member, order, post, thread


@pytest.fixture
def community():
    """Ada (u1) and Bo (u2) each have a thread, and a post in both. Bo edited one of Ada's."""
    history = [
        member("u1", "ada"),
        member("u2", "bo"),
        thread("t1", "Ada's thread", "u1"),
        thread("t2", "Bo's thread", "u2"),
        post("p1", "Ada's first", "u1", "t1", metadata={"ip": "ada-at-home"}),
        post("p2", "Bo's reply", "u2", "t1"),
        post("p3", "Ada's reply", "u1", "t2"),
        post("p4", "Bo's own", "u2", "t2"),
        edit("p1", "Ada's first, tidied", actor_id="u2", metadata={"ip": "bo-at-work"}),
        order("o1", {"street": "Ada's street"}, subject_id="u1"),
        order("o1", {"street": "Bo's street"}, subject_id="u2"),
    ]
    for minutes, event in enumerate(history):
        event.occurred_at = timezone.now() - timedelta(days=100, minutes=-minutes)
    record(*history)


@pytest.fixture
def days_pass(monkeypatch):
    real = timezone.now
    return lambda days: monkeypatch.setattr(timezone, "now", lambda: real() + timedelta(days=days))
