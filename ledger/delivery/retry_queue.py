"""Held-up aggregates. Each has one open `Delivery`; the events behind it are found in the log, and need no rows.

Only the holder of the subscriber's lease opens and finishes them, so none is finished while the cursor is
passing over the events behind it.
"""

from typing import NamedTuple
from uuid import UUID

from ledger import db
from ledger.delivery import retries
from ledger.delivery.cursor import Cursor
from ledger.delivery.models import CRASHED, Delivery
from ledger.formats.ids import new_id
from ledger.runtime.conf import options

SQL = db.queries(__file__, "held")
Status = Delivery.Status


class Held(NamedTuple):
    id: str
    position: int
    stream: bytes
    aggregate_version: int
    status: str
    attempts: int
    last_error: str


def hold(subscriber_id: str, position: int, *, attempts: int) -> str:
    delivery_id = new_id()
    db.rows(SQL["hold"], [delivery_id, subscriber_id, attempts, position])
    return delivery_id


def due(subscriber_id: str, limit: int) -> list[Held]:
    return [Held(*row) for row in db.rows(SQL["due"], [CRASHED, subscriber_id, limit])]


def is_spent(attempts: int) -> bool:
    return attempts >= options.delivery_attempts


def count_attempt(delivery: Held, lease: UUID) -> None:
    """Count an attempt before it is made, so that it counts even if the worker dies."""
    attempts = delivery.attempts + 1
    wait = 0.0 if is_spent(attempts) else retries.delay(attempts)
    db.rows(SQL["schedule"], [attempts, delivery.status, delivery.last_error, lease, wait, delivery.id], hot=True)


def failed(delivery_id: str, attempts: int, refusal: retries.Refused) -> None:
    if is_spent(attempts) or refusal.is_too_large:
        db.rows(SQL["bury"], [str(refusal), delivery_id])
    else:
        wait = float(max(retries.delay(attempts), refusal.retry_after))
        db.rows(SQL["schedule"], [attempts, Status.RETRYING.value, str(refusal), None, wait, delivery_id], hot=True)


def finish(delivery: Held, cursor: Cursor, kind_ids: list[int]) -> None:
    """Close it, and put next in line the aggregate's following event, if the cursor has passed that."""
    if delivery.last_error:
        status = Status.SKIPPED if delivery.status == Status.SKIPPED else Status.DELIVERED
        db.rows(SQL["finish"], [status.value, delivery.last_error, delivery.id], hot=True)
    else:
        db.rows(SQL["forget"], [delivery.id], hot=True)
    following = db.rows(SQL["next_in_line"], [delivery.stream, delivery.aggregate_version, kind_ids])
    if following and following[0][0] < cursor.position:
        hold(cursor.id, following[0][0], attempts=0)
