"""One round trip that takes a write's guards, and reads what they hold steady."""

from collections.abc import Collection
from typing import NamedTuple

from ledger import db
from ledger.db import locks, units
from ledger.errors import Misconfigured
from ledger.keys.vault import Vault

# At the stricter levels a snapshot is older than the guards, so it would miss an erasure or a sanction.
SQL = db.queries(__file__, "guarded", reads_committed="current_setting('transaction_isolation') ^@ 'read'")


class Guarded(NamedTuple):
    # Those of the probes that name an aggregate or a lookup.
    found: set[bytes]
    vault: Vault


def read(guards: set[locks.Guard], probes: Collection[bytes], keys: Collection[tuple[bytes, str]] = ()) -> Guarded:
    """`keys` are pairs of main stream and owner. If a guard is busy, the unit of work waits for it and starts again."""
    if unit := units.current():
        guards = guards | unit.guards
    streams, owners = [stream for stream, _ in keys], [owner for _, owner in keys]
    rows = db.rows(SQL["read"], [locks.slots(guards), list(probes), streams, owners], hot=True)
    if not rows:
        if not db.rows(SQL["reads_committed"])[0][0]:
            raise Misconfigured("This write needs a READ COMMITTED transaction, to see erasures and sanctions.")
        busy = units.GuardsBusy()
        busy.guards = guards
        raise busy
    vault = Vault(master_id=rows[0][3])
    vault.keep_live([row for row in rows if row[2]])
    return Guarded({row[0] for row in rows[1:] if not row[2]}, vault)
