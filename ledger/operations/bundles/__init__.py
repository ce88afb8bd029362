"""Bundles: events with their proofs in one signed file, for an auditor or for another ledger. See docs/bundles.md."""
