import pytest


@pytest.fixture
def small_segments(monkeypatch):
    monkeypatch.setattr("ledger.operations.archive.services.SEGMENT_EVENTS", 10)
    monkeypatch.setattr("ledger.operations.archive.parquet.GROUP_EVENTS", 3)
