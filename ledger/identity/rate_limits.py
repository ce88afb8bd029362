"""Limits on how often something may happen, counted in the database so that every process agrees."""

from math import ceil

from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now
from django.utils.crypto import salted_hmac

from ledger import db
from ledger.errors import RateLimited
from ledger.formats.ids import new_id
from ledger.identity import events
from ledger.identity.models import RateWindow
from ledger.recorder import WorkflowEvent, record

SQL = db.queries(__file__, "rate_limits")
STRANGERS_EVENTS_AN_HOUR = 30


def hit(
    scope: str, subject: str, *, limit: int, seconds: int, about: str | None = None, stranger: bool = False
) -> None:
    """Count one attempt, and raise `RateLimited` past `limit` in the window that the first attempt opened.

    The count outlives the caller's rollback; that costs a connection, so call this before a transaction.
    The subject is never stored. `about` is the id of a member or staff account for the block's record to name.
    `stranger` is for subjects that somebody with no credentials can make up.
    """
    counted = {"key": _key(scope, subject), "scope": scope, "seconds": seconds, "limit": limit}
    with db.separate_connection(), transaction.atomic():
        ((hits, remaining),) = db.rows(SQL["hit"], counted)
        if hits == limit + 1 and (not stranger or may_record_stranger()):
            record(WorkflowEvent(new_id(), events.RateLimitBlocked(scope, limit, seconds, about)))
    if hits > limit:
        wait = max(1, ceil(remaining))
        raise RateLimited(f"Too many attempts. Try again in {_in_words(wait)}.", retry_after=wait)


def may_record_stranger() -> bool:
    """Whether to record one more event about an unknown name or address. They all share one hourly limit."""
    try:
        hit("login.recorded_strangers", "", limit=STRANGERS_EVENTS_AN_HOUR, seconds=3600)
    except RateLimited:
        return False
    return True


def give_back(scope: str, subject: str, *, limit: int) -> None:
    """Uncount an attempt that turned out well. A window that has blocked stays closed."""
    RateWindow.objects.filter(key=_key(scope, subject), hits__range=(1, limit)).update(hits=F("hits") - 1)


def clear(scope: str, subject: str) -> None:
    RateWindow.objects.filter(key=_key(scope, subject)).delete()


def clear_all(scope: str) -> None:
    RateWindow.objects.filter(scope=scope).delete()


def drop_ended_windows() -> None:
    RateWindow.objects.filter(ends_at__lte=Now()).delete()


def _key(scope: str, subject: str) -> bytes:
    return salted_hmac(f"rate limit {scope}", subject.encode(errors="surrogatepass"), algorithm="sha256").digest()


def _in_words(seconds: int) -> str:
    count, unit = (seconds, "second") if seconds < 120 else (ceil(seconds / 60), "minute")
    return f"{count} {unit}{'' if count == 1 else 's'}"
