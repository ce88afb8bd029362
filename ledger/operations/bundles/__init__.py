"""Bundles: events and their proofs in one signed file, for an auditor or another ledger. See docs/guides/bundles.md."""
