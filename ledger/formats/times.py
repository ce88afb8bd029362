"""Times as callers write them, and the time that rules go by."""

from calendar import monthrange
from datetime import UTC, date, datetime, time

from ledger.errors import Invalid


def effective(occurred_at: datetime, created_at: datetime, first: datetime | None = None) -> datetime:
    """An event's effective time. `first` is that of its aggregate's first event, if this is a later one.

    `occurred_at` is only the caller's word: nothing happens after it was recorded, or before its aggregate began.
    """
    claimed = occurred_at if occurred_at < created_at else created_at
    return first if first is not None and claimed < first else claimed


def moment(value: object, field: str) -> datetime:
    """An ISO 8601 time with a zone, in UTC and cut to microseconds."""
    try:
        if isinstance(value, str):
            text = value.strip().upper()
            value = datetime.fromisoformat(f"{text[:-4]}Z" if text.endswith(" UTC") else text)
        if not isinstance(value, datetime):
            raise ValueError
        if value.utcoffset() is None:
            raise Invalid("A time with no zone is ambiguous. Add Z or an offset such as +02:00.", field=field)
        return value.astimezone(UTC)
    except (ValueError, OverflowError):
        raise Invalid("Must be an ISO 8601 time such as 2026-01-31T09:30:00Z.", field=field) from None


def moment_or_date(text: str, field: str) -> datetime:
    """As `moment`, but a bare date means midnight UTC."""
    try:
        return datetime.combine(date.fromisoformat(text.strip()), time.min, UTC)
    except ValueError:
        return moment(text, field)


def months_after(moment: datetime, months: int) -> datetime:
    """The same day of a later month, or its last day if it is shorter."""
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    return moment.replace(year=year, month=month + 1, day=min(moment.day, monthrange(year, month + 1)[1]))
