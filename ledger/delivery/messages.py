"""Events as CloudEvents, for webhooks and streams. They are made in runs, and what is erased meanwhile is not sent."""

import re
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
# The first run is short, since a slow receiver gets no further in its turn.
FIRST_RUN = 32
LATER_RUN = 128
# Erased keys are looked for again after this long. It is shorter than an erasure, and than most network round trips.
FRESH_SECONDS = 0.005
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


class Messages:
    def __init__(self, *, personal: bool) -> None:
        self._personal, self._source = personal, quote(keyring.signer().verifier.name)
        self._ready: dict[str, bytes] = {}
        self._key_ids = ""
        self._erased = 0
        self._stale_at = 0.0

    def of(self, events: Sequence[StoredEvent], page: Sequence[StoredEvent]) -> list[bytes]:
        """The bodies to send now. The events that follow them in `page` are made with them."""
        is_ready = all(event.event_id in self._ready for event in events)
        if not is_ready or (monotonic() > self._stale_at and self._look() != self._erased):
            last, run = events[-1].position or 0, LATER_RUN if self._ready else FIRST_RUN
            following = [event for event in page if (event.position or 0) > last][: max(0, run - len(events))]
            try:
                self._make([*events, *following])
            except (LedgerError, ValueError):
                # The fault may be a later event's.
                self._make(events)
        return [self._ready[event.event_id] for event in events]

    def _make(self, run: Sequence[StoredEvent]) -> None:
        self._ready, self._key_ids = {}, ",".join(ciphertext.key_ids(run))
        self._erased = self._look()
        self._ready = {each.stored.event_id: self._encode(each) for each in visibility.opened(None, run, parse=False)}

    def _look(self) -> int:
        """How many of the run's keys are erased. Erasure is final, so the same count means the same keys."""
        self._stale_at = monotonic() + FRESH_SECONDS
        return db.rows(SQL["erased"], [self._key_ids], hot=True)[0][0] if self._key_ids else 0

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


def partition_key(event: StoredEvent) -> str:
    return _attribute(f"{event.aggregate_type}:{event.aggregate_id}")


def _attribute(text: str) -> str:
    """Percent-encode control characters, which CloudEvents forbids because an attribute may become a header."""
    return text if text.isprintable() else _CONTROL.sub(lambda found: quote(found[0]), text)
