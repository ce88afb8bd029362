"""Reports that carry their own hash, so that two people can tell that they hold the same one."""

from hashlib import sha256
from typing import Any

from ledger.formats import canonical


def report(**findings: Any) -> dict[str, Any]:
    """The findings, and the SHA-256 of their canonical JSON. Leave out the clock and whoever asked."""
    return findings | {"report_hash": sha256(canonical.encode(findings)).hexdigest()}
