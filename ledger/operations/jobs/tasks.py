"""Importing these registers the ledger's own jobs."""

from ledger.integrity import replay
from ledger.integrity.verification import nightly
from ledger.operations.jobs import housekeeping

__all__ = ["housekeeping", "nightly", "replay"]
