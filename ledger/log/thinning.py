"""Thinning out old checkpoints. A later one vouches for all that an earlier one did, and the tree proves it."""

from collections.abc import Callable, Iterable
from datetime import datetime

from ledger import db
from ledger.keys import keyring
from ledger.log import checkpoint_copies, relay
from ledger.models import SignedCheckpoint
from ledger.runtime.hooks import Hook

SQL = db.queries(__file__, "thinning")
AT_ONCE = 50_000

# Each gives the sizes of checkpoints that an app will look up again.
needed_sizes: Hook[Callable[[], Iterable[int]]] = Hook()


def thin(before: datetime) -> None:
    """Of the checkpoints signed before a time and over a day ago, keep each day's last and those that are needed."""
    relay.check()
    origin = keyring.signer().verifier.name
    checkpoint_copies.catch_up(origin)
    needed = [size for sizes in needed_sizes for size in sizes()]
    removed = 0
    while some := db.rows(SQL["thin"], [before, needed, AT_ONCE])[0][0]:
        removed += some
    if removed:
        sizes = set(SignedCheckpoint.objects.filter(created_at__lt=before).values_list("size", flat=True))
        last = max(sizes)
        checkpoint_copies.keep_only(origin, lambda size: size > last or size in sizes)
