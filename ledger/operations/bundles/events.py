"""Operators' acts on bundles."""

from ledger.events import OPERATION
from ledger.payloads import Id, Payload
from ledger.registry import event


@event("ledger.bundle_exported", on=OPERATION, says="exported a bundle", first=True)
class BundleExported(Payload):
    """An export began, of the first `size` events or of some aggregates among them."""

    size: int
    # Pairs of type and id. None for the whole ledger.
    aggregates: list[tuple[str, str]] | None
    readable: bool


@event("ledger.bundle_imported", on=OPERATION, says="imported a bundle", first=True)
class BundleImported(Payload):
    """Another ledger's events were applied here. An import that changes nothing is not recorded."""

    source: Id
    verifier_key: str
    size: int
    root_hash: str
    added: int
    skipped: int
