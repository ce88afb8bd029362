"""Importing these registers the ledger's own jobs."""

from ledger.integrity import replay
from ledger.integrity.verification import nightly

__all__ = ["nightly", "replay"]
