"""One subscriber's turn: under its lease, retry what is due and send what is new, for a second or so."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from math import inf
from time import monotonic

from django.db import connection, transaction

from ledger import db
from ledger.delivery import handlers, retry_queue, selection
from ledger.delivery.cursor import Cursor, Entry, Interrupted, Tally, lease_seconds
from ledger.delivery.http.client import BeforeWait
from ledger.delivery.models import CRASHED
from ledger.delivery.retries import Refused, Unacknowledged
from ledger.delivery.retry_queue import Held
from ledger.delivery.streams.brokers import is_stream
from ledger.delivery.streams.sender import Stream
from ledger.delivery.webhooks import gone
from ledger.delivery.webhooks.sender import Webhook
from ledger.errors import LedgerError, Unavailable
from ledger.formats.envelope import StoredEvent
from ledger.store import event_store

TURN_SECONDS = 1
SLOW_SECONDS = 2
PAGE = 500
# A quick webhook's progress is stored this often, rather than after each message.
SAVE_SECONDS = 0.02
RETRIES_AT_ONCE = 50
# After this many failures in a row the subscriber counts as down. It then gets a few new events a second, so
# that an outage does not turn the whole backlog into retries.
DOWN_AFTER = 25
PAGE_WHILE_DOWN = 10

Target = handlers.Handler | Webhook | Stream

logger = logging.getLogger(__name__)


def take(
    subscriber_id: str, *, stopping: Callable[[], bool] = lambda: False, before_wait: BeforeWait = lambda: None
) -> bool:
    """Take a turn. Gives False if the subscriber is paused, resting or in another worker's hands."""
    if cursor := Cursor.claim(subscriber_id):
        with closing(_target_of(cursor, before_wait)) as target:
            Turn(cursor, target, stopping).run()
    return cursor is not None


def _target_of(cursor: Cursor, before_wait: BeforeWait) -> Target:
    if is_stream(cursor.destination):
        return Stream(cursor.id, before_wait, keeps_open=True)
    return Webhook(cursor.id, before_wait) if cursor.destination else handlers.registered[cursor.id]


def _halves(group: list[Entry]) -> list[list[Entry]]:
    """The later one first."""
    return [group[len(group) // 2 :], group[: len(group) // 2]]


class Turn:
    def __init__(self, cursor: Cursor, target: Target, stopping: Callable[[], bool]) -> None:
        self.cursor, self.target, self.stopping = cursor, target, stopping
        self.tally = Tally(in_a_row=cursor.failures_in_a_row)
        self.wanted = selection.select(selection.kinds(), cursor.id, cursor.chosen_types)
        self.newly_held: set[bytes] = set()
        self.loaded: dict[int | None, StoredEvent] = {}
        # The aggregates that were sent to since the cursor was stored, and until when more may join them.
        self.unsaved: set[bytes] = set()
        self.save_by = 0.0
        self.is_gone = False
        # Up to here a failed batch is being halved. Time does not end that, or a slow one would start afresh for ever.
        self.halving_until = 0

    def run(self) -> None:
        with suppress(Interrupted):
            self._answer_for_crash()
            # Each half has its own time, so that retries and new events cannot starve each other.
            self._retry_what_is_due(monotonic() + TURN_SECONDS)
            self._send_what_is_new(monotonic() + TURN_SECONDS)
        if self.tally.in_a_row >= DOWN_AFTER:
            self.tally.rest = max(self.tally.rest, 1.0)
        if self.is_gone:
            gone.pause(self.cursor.id)
        self.cursor.release(self.tally)

    def _over(self, deadline: float) -> bool:
        return self.is_gone or bool(self.tally.rest) or monotonic() > deadline or self.stopping()

    def _answer_for_crash(self) -> None:
        if self.cursor.sending_until is not None:
            self.cursor.careful_until = max(self.cursor.careful_until, self.cursor.sending_until)
            self._hold(self.cursor.position, Refused(CRASHED))

    def _retry_what_is_due(self, deadline: float) -> None:
        while not self._over(deadline) and (due := retry_queue.due(self.cursor.id, RETRIES_AT_ONCE)):
            for delivery in due:
                if self._over(deadline):
                    return
                self._retry(delivery)

    def _retry(self, delivery: Held) -> None:
        finish = partial(retry_queue.finish, delivery, self.cursor, self.wanted.kind_ids)
        with self._fenced(self.cursor.position) as must_stop:
            if must_stop:
                raise Interrupted
            if delivery.status == retry_queue.Status.SKIPPED:
                return finish()
            if retry_queue.is_spent(delivery.attempts):
                return retry_queue.failed(delivery.id, delivery.attempts, Refused(delivery.last_error))
            retry_queue.count_attempt(delivery, self.cursor.lease)
        refusal = self._attempt([delivery.position], self.cursor.position, finish)
        if refusal or not self.target.transactional:
            with self._fenced(self.cursor.position):
                if refusal:
                    retry_queue.failed(delivery.id, delivery.attempts + 1, refusal)
                    self._count(refusal)
                else:
                    finish()

    def _send_what_is_new(self, deadline: float) -> None:
        while self.cursor.position < self.wanted.end and not self._over(deadline):
            down = self.tally.in_a_row >= DOWN_AFTER
            entries, reached = self.cursor.ahead(self.wanted, PAGE_WHILE_DOWN if down else PAGE)
            self._load(entries)
            self.save_by = 0.0
            # A stack, whose top is the earliest.
            pending = self._groups(entries)[::-1]
            while pending:
                group = [entry for entry in pending.pop() if entry.stream not in self.newly_held]
                if not group:
                    continue
                just_went_down = not down and self.tally.in_a_row >= DOWN_AFTER
                if just_went_down or self._over(inf if group[0].position < self.halving_until else deadline):
                    self.cursor.move(group[0].position)
                    return
                self._announce(group, reached)
                pending += self._send(group)
            self.cursor.move(reached)
            if self.tally.in_a_row >= DOWN_AFTER:
                return

    def _groups(self, entries: list[Entry]) -> list[list[Entry]]:
        """What is sent together. A broker gets an aggregate's next event only once it has acknowledged the last."""
        if not self.target.batch or self.cursor.position < self.cursor.careful_until:
            return [[entry] for entry in entries]
        if not self.target.pipelined:
            return [entries]
        groups: list[dict[bytes, Entry]] = [{}]
        for entry in entries:
            if entry.stream in groups[-1]:
                groups.append({})
            groups[-1][entry.stream] = entry
        return [list(group.values()) for group in groups]

    def _announce(self, group: list[Entry], page_end: int) -> None:
        """Store what is about to be sent, and with it a subscription's successes so far.

        An aggregate's next event never goes before its last success is stored, so a repeat after a crash is
        of its latest event only, and never takes the receiver back in time.
        """
        first = group[0]
        exact = self.target.transactional or self.target.pipelined or first.position < self.cursor.careful_until
        if exact or first.stream in self.unsaved or monotonic() > self.save_by:
            if self.cursor.move(first.position, sending_until=group[-1].position + 1 if exact else page_end):
                raise Interrupted
            self.unsaved, self.save_by = set(), monotonic() + SAVE_SECONDS
        self.unsaved.add(first.stream)

    def _send(self, group: list[Entry]) -> list[list[Entry]]:
        """Send new events. Gives the groups that are left to try, the later one first."""
        refusal = self._attempt([entry.position for entry in group], group[-1].position + 1)
        if not refusal:
            if not self.target.transactional:
                return []
            # A handler that stopped early may do so again, so the rest is halved rather than read whole each time.
            return _halves([entry for entry in group if entry.position >= self.cursor.position])
        reasons = refusal.reasons if isinstance(refusal, Unacknowledged) else dict.fromkeys(range(len(group)), refusal)
        failed = [group[index] for index in reasons]
        if refusal.retry_after and len(group) > 1:
            # It asks for a rest, so no one event is at fault. The batch waits as a whole.
            self._count(refusal)
            return [group]
        # Kafka too refuses a whole batch when it is too large.
        if len(group) > 1 and (refusal.is_too_large or not isinstance(refusal, Unacknowledged)):
            self.halving_until = max(self.halving_until, group[-1].position + 1)
            return _halves(failed)
        # The cursor must get past all that the broker took, or each later turn would send that again.
        last_taken = max(set(range(len(group))) - reasons.keys(), default=0)
        held = [index for index in reasons if index < last_taken] or [min(reasons)]
        for index in held:
            self._hold(group[index].position, reasons[index])
            self.newly_held.add(group[index].stream)
        self.save_by = 0.0
        if not refusal.is_too_large:
            self.halving_until = 0
        return [failed[len(held) :]]

    def _attempt(self, positions: list[int], then_at: int, finish: Callable[[], None] | None = None) -> Refused | None:
        """Send, and give the reason if that failed. `then_at` and `finish` commit with a handler's effects."""
        started = monotonic()
        try:
            if self.target.transactional:
                with self._fenced(then_at):
                    if (stopped_at := self.target.send(self._events(positions))) is not None:
                        self.cursor.move(stopped_at)
                        positions = positions[: positions.index(stopped_at)]
                    if finish:
                        finish()
            else:
                self.target.send(self._events(positions))
        except Interrupted:
            raise
        except Exception as error:
            connection.close_if_unusable_or_obsolete()
            if isinstance(error, Unacknowledged):
                self._count_delivered(len(positions) - len(error.reasons))
            return self._as_refusal(error, positions)
        finally:
            self.tally.slow = self.tally.slow or monotonic() - started > SLOW_SECONDS
        self._count_delivered(len(positions))
        return None

    @contextmanager
    def _fenced(self, position: int) -> Iterator[bool]:
        """A transaction that moves the cursor, and that only the holder of the lease can commit."""
        before = self.cursor.position
        try:
            with transaction.atomic():
                db.bound_transaction(lease_seconds())
                yield self.cursor.move(position)
                # A handler that swallowed a database error has doomed the transaction. This raises if so.
                db.rows("SELECT", hot=True)
        except BaseException:
            self.cursor.position = before
            raise

    def _hold(self, position: int, refusal: Refused) -> None:
        with self._fenced(position + 1):
            retry_queue.failed(retry_queue.hold(self.cursor.id, position, attempts=1), 1, refusal)
        self._count(refusal)

    def _count_delivered(self, count: int) -> None:
        if count:
            self.tally.delivered += count
            self.tally.in_a_row = 0

    def _count(self, refusal: Refused) -> None:
        self.tally.failures += 1
        self.tally.in_a_row += 1
        self.tally.error = str(refusal)
        self.tally.rest = float(refusal.retry_after)
        self.is_gone = refusal.is_gone

    def _load(self, entries: list[Entry]) -> None:
        self.loaded = {}
        # If one cannot be read, its own attempt will say so.
        with suppress(LedgerError, OSError):
            self.loaded = {
                event.position: event for event in event_store.at_positions([each.position for each in entries])
            }
        self.target.expect(list(self.loaded.values()))

    def _events(self, positions: list[int]) -> list[StoredEvent]:
        if all(position in self.loaded for position in positions):
            return [self.loaded[position] for position in positions]
        return event_store.at_positions(positions)

    def _as_refusal(self, error: Exception, positions: list[int]) -> Refused:
        if isinstance(error, Refused):
            return error
        if len(positions) == 1:
            logger.error("The subscriber %s failed at position %s", self.cursor.id, positions[0], exc_info=error)
        if isinstance(error, db.OUTAGES):
            error = Unavailable()
        # Any other exception's message could quote a member's text.
        return Refused(str(error) if isinstance(error, LedgerError) else f"It raised {type(error).__name__}.")
