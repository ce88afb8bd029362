"""Importing the services registers the job that finishes a wipe."""

from ledger.operations.forks.services import finish_wipe

__all__ = ["finish_wipe"]
