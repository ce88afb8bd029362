"""One webhook's or one page's records on their way in."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, TypeVar

from django.db.models import F
from django.utils import timezone

from ledger import db, entities
from ledger.errors import Denied, Invalid, InvalidTransition, LedgerError, TooLarge, VersionConflict
from ledger.formats import limits
from ledger.recorder import NewEvent, draft_all, record_drafts
from ledger.recorder.drafts import Draft
from ledger.runtime import context
from moderation.connectors.models import Connection, Link
from moderation.connectors.records import Ref

T = TypeVar("T")
# What the ledger may say to one record, and that must not stop the others.
REFUSALS = (Invalid, Denied, TooLarge, InvalidTransition)
# The link's times are written at most this often, so that webhooks do not queue for its row.
STAMP_EVERY = timedelta(seconds=1)


class Batch:
    def __init__(self, connection: Connection, seen_at: datetime | None, is_backfill: bool) -> None:
        self.connection, self.seen_at, self.is_backfill = connection, seen_at, is_backfill
        self.now = seen_at or timezone.now()
        # What to ask the platform about.
        self.wanted: set[Ref] = set()
        # What stays out, because it is private, erased or refused.
        self.left_out: set[Ref] = set()
        self.refusals: list[str] = []
        self.changed = False

    def states(self, refs: Iterable[Ref]) -> dict[Ref, Any]:
        names = {self.connection.name_of(ref): ref for ref in refs}
        return {names[name]: state for name, state in entities.find_all(names).items()} if names else {}

    def recorder_of(self, at: datetime) -> str:
        """History notifies nobody, even when polling or a webhook meets it before the backfill does."""
        is_history = self.is_backfill or at < self.connection.connected_at
        return context.IMPORTED if is_history else f"system:connection:{self.connection.id}"

    def trusts(self, ref: Ref) -> bool:
        """For a difference with no time of its own. If a webhook showed it, the platform is asked."""
        if self.seen_at is None:
            self.wanted.add(ref)
        return self.seen_at is not None

    def record(self, changes: dict[Ref, list[NewEvent]], states: dict[Ref, Any]) -> None:
        """Record each thing's events, unless it has changed since `states` was read. Then all starts again."""
        drafted: list[tuple[Ref, list[Draft]]] = []
        for ref, events in changes.items():
            if events:
                events[0].expected_version = states[ref].version if ref in states else 0
                try:
                    drafted.append((ref, draft_all(events)))
                except REFUSALS as error:
                    self.refuse(ref, error)
        for page in limits.in_pages(drafted, most=limits.BATCH_EVENTS // 5):
            self._record(dict(page))

    def _record(self, drafted: dict[Ref, list[Draft]]) -> None:
        while pairs := [(ref, draft) for ref, drafts in drafted.items() for draft in drafts]:
            for _, draft in pairs:
                draft.recorded_by = self.recorder_of(draft.occurred_at)
            try:
                record_drafts([draft for _, draft in pairs])
            except VersionConflict:
                raise db.LostRace from None
            except REFUSALS as error:
                self.refuse(ref := pairs[error.index or 0][0], error)
                del drafted[ref]
            else:
                self.changed = True
                return

    def refuse(self, ref: Ref, error: LedgerError) -> None:
        self.left_out.add(ref)
        self.refusals.append(f"{ref.type} {ref.id[:100]!r}: {error}")

    def note_on(self, link: Link, *stamps: str) -> None:
        """Bring the link's health up to date. `stamps` are more of its times to set."""
        now = timezone.now()
        changes: dict[str, Any] = {
            name: now for name in (*stamps, *["last_event_at"] * self.changed) if is_stale(getattr(link, name))
        }
        if self.refusals:
            changes |= {"skipped": F("skipped") + len(self.refusals), "last_skip": self.refusals[-1]}
        if changes:
            Link.objects.filter(name=link.name).update(**changes)


def is_stale(stamp: datetime | None) -> bool:
    return stamp is None or timezone.now() - stamp > STAMP_EVERY


def in_rounds(found: Sequence[T], ref_of: Callable[[T], Ref]) -> Iterator[dict[Ref, T]]:
    """Each round has one record of a thing, so that the next is compared with what that one left."""
    while found:
        first: dict[Ref, T] = {}
        later = []
        for one in found:
            if first.setdefault(ref_of(one), one) != one:
                later.append(one)
        yield first
        found = later


def storable(value: Any) -> Any:
    """With the characters that PostgreSQL cannot hold replaced. A member must not escape moderation by using one."""
    if isinstance(value, dict):
        return {name: storable(text) for name, text in value.items()}
    return value.replace("\0", "\ufffd").encode(errors="replace").decode() if isinstance(value, str) else value
