"""Free space on the database's disk, which is known only for the embedded one."""

import shutil

from django.conf import settings

from ledger.errors import LedgerError
from ledger.formats.limits import MIB


def require_room_to_copy(table_bytes: int, *, needed_by: str, what: str) -> None:
    """Raise if a copy of so much would fill the disk."""
    if home := settings.DATABASES["default"].get("HOME"):
        # The copy, and as much again in the write-ahead log.
        needed = 2 * table_bytes + 64 * MIB
        if shutil.disk_usage(f"{home}/postgres").free < needed:
            raise LedgerError(f"{needed_by} needs {needed // MIB:,} MiB free in the data folder, to copy {what}.")
