"""The paths of Mastodon's API, and how it pages and limits requests."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from moderation.connectors.session import Response, segment

ME = "/api/v1/accounts/verify_credentials"
ACCOUNTS = "/api/v2/admin/accounts"
REPORTS = "/api/v1/admin/reports"
STATUSES = "/api/v1/statuses"


def account(account_id: str) -> str:
    return f"/api/v1/admin/accounts/{segment(account_id)}"


def report(report_id: str) -> str:
    return f"{REPORTS}/{segment(report_id)}"


def status(status_id: str) -> str:
    return f"{STATUSES}/{segment(status_id)}"


def next_max_id(response: Response) -> str | None:
    """Where the next page starts. The link itself is not followed, since it may name another host."""
    found = re.search(r'[?&]max_id=(-?\d+)[^>]*>; rel="next"', response.headers.get("Link", ""))
    return found[1] if found else None


def first_id_at(moment: datetime) -> str:
    """An id is the time in milliseconds, followed by 16 bits."""
    return str(int(moment.timestamp() * 1000) << 16)


def seconds_to_reset(response: Response) -> float:
    """By Mastodon's own clock, or 0 if it does not say. It sends no `Retry-After`."""
    try:
        now = parsedate_to_datetime(response.headers["Date"]) if "Date" in response.headers else datetime.now(UTC)
        return (datetime.fromisoformat(response.headers["X-RateLimit-Reset"]) - now).total_seconds()
    except (TypeError, ValueError):
        return 0


def share_left(response: Response) -> float:
    """Of the rate limit that is nearest to its end."""
    return int(response.headers.get("X-RateLimit-Remaining", 1)) / int(response.headers.get("X-RateLimit-Limit", 1))
