"""Decrypting a webhook's events in runs, without sending what was erased meanwhile."""

from collections.abc import Sequence
from time import monotonic

from ledger import db, reading, visibility
from ledger.errors import LedgerError
from ledger.formats.envelope import StoredEvent
from ledger.keys import ciphertext

SQL = db.queries(__file__, "opening")
RUN = 32
# Erased keys are looked for again after this long. It is shorter than an erasure, and than most network round trips.
FRESH_SECONDS = 0.005


class Opener:
    def __init__(self, page: Sequence[StoredEvent]) -> None:
        self._page = page
        self._indexes = {event.event_id: index for index, event in enumerate(page)}
        self._ready: dict[str, reading.Event] = {}
        self._key_ids = ""
        self._erased = 0
        self._stale_at = 0.0

    def open(self, event: StoredEvent) -> reading.Event:
        if event.event_id not in self._ready or (monotonic() > self._stale_at and self._look() != self._erased):
            start = self._indexes.get(event.event_id, len(self._page))
            try:
                self._open([event, *self._page[start + 1 : start + RUN]])
            except (LedgerError, ValueError):
                # The fault may be a later event's.
                self._open([event])
        return self._ready[event.event_id]

    def _open(self, run: list[StoredEvent]) -> None:
        self._ready, self._key_ids = {}, ",".join(ciphertext.key_ids(run))
        self._erased = self._look()
        self._ready = {each.stored.event_id: each for each in visibility.opened(None, run, parse=False)}

    def _look(self) -> int:
        """How many of the run's keys are erased. Erasure is final, so the same count means the same keys."""
        self._stale_at = monotonic() + FRESH_SECONDS
        return db.rows(SQL["erased"], [self._key_ids], hot=True)[0][0] if self._key_ids else 0
