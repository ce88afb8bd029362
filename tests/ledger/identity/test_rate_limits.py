import pytest
from django.db import transaction

from ledger.errors import RateLimited
from ledger.identity import rate_limits, tasks
from ledger.identity.models import RateWindow
from tests.support.database import count_events, sql


def allowed(subject="ann@example.org", scope="test"):
    try:
        rate_limits.hit(scope, subject, limit=3, seconds=60)
    except RateLimited:
        return False
    return True


def end_windows():
    sql("UPDATE identity_ratewindow SET ends_at = now()")


def test_a_flood_is_recorded_once_for_each_window():
    for blocks in (1, 2):
        assert [allowed() for _ in range(10)] == [True] * 3 + [False] * 7
        assert count_events("rate_limit.blocked") == blocks
        end_windows()


def test_subjects_and_scopes_are_counted_apart():
    assert [allowed() for _ in range(4)][-1] is False
    assert allowed(subject="bob")
    assert allowed(scope="other")


def test_the_refusal_says_when_to_try_again():
    with pytest.raises(RateLimited) as refusal:
        rate_limits.hit("test", "ann", limit=0, seconds=60)
    assert 0 < refusal.value.details["retry_after"] <= 60


def test_counts_and_the_block_outlive_a_rollback():
    with transaction.atomic():
        assert [allowed() for _ in range(4)] == [True, True, True, False]
        transaction.set_rollback(True)
    assert not allowed()
    assert count_events("rate_limit.blocked") == 1


def test_the_subject_is_stored_nowhere():
    for _ in range(4):
        allowed()
    stored = sql("SELECT payload FROM ledger_events UNION ALL SELECT key FROM identity_ratewindow")
    assert len(stored) == 2
    assert not any(b"ann@" in bytes(value) for (value,) in stored)


def test_the_sweep_drops_only_ended_windows():
    allowed()
    end_windows()
    allowed(subject="bob")
    tasks.sweep()
    assert RateWindow.objects.count() == 1
