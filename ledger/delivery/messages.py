"""Events as CloudEvents, for webhooks and streams. They are made in runs, and what is erased meanwhile is not sent."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from time import monotonic
from urllib.parse import quote

from ledger import db, reading, visibility
from ledger.errors import LedgerError
from ledger.formats import canonical
from ledger.formats.envelope import StoredEvent
from ledger.keys import ciphertext, keyring

SQL = db.queries(__file__, "messages")
CONTENT_TYPE = "application/cloudevents+json"
CONTRACT = {"contract": "modledger.domain_event", "contract_version": 1}
# How many events' keys one look covers. The first run is no longer, since a slow receiver gets no further in its turn.
WINDOW = 32
# Erased keys are looked for again after this long. It is shorter than an erasure, and than most network round trips.
FRESH_SECONDS = 0.005
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


class Messages:
    def __init__(self, *, personal: bool) -> None:
        self._personal, self._source = personal, quote(keyring.signer().verifier.name)
        self._ready: dict[str, bytes] = {}
        # The events whose keys were last read, and until when that holds.
        self._covered: set[str] = set()
        self._stale_at = 0.0

    def of(self, events: Sequence[StoredEvent], page: Sequence[StoredEvent]) -> list[bytes]:
        """The bodies to send now. The events that follow them in `page` are made with them."""
        ids = [event.event_id for event in events]
        if not all(map(self._ready.__contains__, ids)):
            run = _with_following(events, page, len(page) if self._ready else WINDOW)
            self._ready = {}
            self._cover(run)
            self._make(events, run)
        elif monotonic() > self._stale_at or not self._covered.issuperset(ids):
            window = _with_following(events, page, WINDOW)
            self._cover(window)
            if _has_erased_key(window):
                self._make(events, window)
        return [self._ready[event_id] for event_id in ids]

    def _cover(self, events: Sequence[StoredEvent]) -> None:
        self._covered, self._stale_at = {event.event_id for event in events}, monotonic() + FRESH_SECONDS

    def _make(self, events: Sequence[StoredEvent], run: Sequence[StoredEvent]) -> None:
        for event in run:
            self._ready.pop(event.event_id, None)
        try:
            self._ready |= {each.stored.event_id: self._encode(each) for each in _opened(run)}
        except (LedgerError, ValueError):
            # The fault may be a later event's.
            self._ready |= {each.stored.event_id: self._encode(each) for each in _opened(events)}

    def _encode(self, event: reading.Event) -> bytes:
        stored = event.stored
        return canonical.encode(
            {
                "specversion": "1.0",
                "id": stored.event_id,
                "source": self._source,
                "type": _attribute(stored.event_type),
                "subject": _attribute(stored.aggregate_id),
                "time": stored.occurred_at,
                "partitionkey": partition_key(stored),
                "datacontenttype": "application/json",
                "data": (event.document() if self._personal else event.impersonal_document()) | CONTRACT,
            }
        )


def _with_following(events: Sequence[StoredEvent], page: Sequence[StoredEvent], count: int) -> list[StoredEvent]:
    start = bisect_right(page, events[-1].position or 0, key=lambda event: event.position or 0)
    return [*events, *page[start : start + max(0, count - len(events))]]


def _opened(events: Sequence[StoredEvent]) -> list[reading.Event]:
    return visibility.opened(None, events, parse=False)


def _has_erased_key(events: Sequence[StoredEvent]) -> bool:
    key_ids = ",".join(ciphertext.key_ids(events))
    return bool(key_ids and db.rows(SQL["erased"], [key_ids], hot=True))


def partition_key(event: StoredEvent) -> str:
    return _attribute(f"{event.aggregate_type}:{event.aggregate_id}")


def _attribute(text: str) -> str:
    """Percent-encode control characters, which CloudEvents forbids because an attribute may become a header."""
    return text if text.isprintable() else _CONTROL.sub(lambda found: quote(found[0]), text)
