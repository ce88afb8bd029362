"""The dashboard, and the ledger's own panels on it."""

from datetime import timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from ledger import access
from ledger.admin import navigation, pages
from ledger.delivery import standing
from ledger.delivery.dispatcher import HEARTBEAT as DELIVERY_WORKER
from ledger.delivery.events import VIEW as VIEW_SUBSCRIBERS
from ledger.integrity.verification import nightly
from ledger.integrity.verification.findings import in_words
from ledger.jobs import kinds
from ledger.jobs.models import Job
from ledger.log import tree
from ledger.models import DailyCount, OutboxEntry, SignedCheckpoint
from ledger.runtime import heartbeats
from ledger.site import lag

DAYS_CHARTED = 60
BACKLOG_COUNTED = 10_000
BEHIND_NAMED = 20

navigation.link("", "Dashboard", icon="space_dashboard", url_name="admin:index", permission=access.READ_LOG, order=0)


def dashboard(request: HttpRequest) -> HttpResponse:
    places = {"notices": pages.DASHBOARD_NOTICES, "figures": pages.DASHBOARD_FIGURES, "panels": pages.DASHBOARD}
    shown: dict[str, Any] = {name: pages.panels_for(place, request) for name, place in places.items()}
    return pages.render(request, "ledger/dashboard.html", "Dashboard", **shown)


@pages.panel(pages.DASHBOARD_NOTICES, "ledger/panels/behind.html", permission=access.READ_LOG)
def far_behind(request: HttpRequest) -> dict[str, Any] | None:
    """Everybody who searches or relies on automations is told of the handlers. Only their readers hear of the rest."""
    may_open, now = request.user.has_perm(VIEW_SUBSCRIBERS), timezone.now()
    relay_seconds, late = lag.behind(subscriptions_too=may_open)
    if not relay_seconds and not late:
        return None
    return {
        "relay_since": relay_seconds and now - timedelta(seconds=relay_seconds),
        "subscribers": [
            each._asdict()
            | {"since": now - timedelta(seconds=each.lag_seconds), "waiting": standing.in_words(each.lag)}
            for each in sorted(late, key=lambda each: each.subscriber.is_subscription)[:BEHIND_NAMED]
        ],
        "worker_trouble": late and heartbeats.trouble(DELIVERY_WORKER),
        "more": len(late[BEHIND_NAMED:]),
        "may_open": may_open,
    }


@pages.panel(pages.DASHBOARD_FIGURES, "ledger/panels/health.html", permission=access.READ_LOG)
def health(request: HttpRequest) -> dict[str, Any]:
    verification = nightly.latest()
    damage = verification.result.get("damage") if verification else None
    return {
        "checkpoint": tree.latest_checkpoint(),
        "signed_at": SignedCheckpoint.objects.latest("id").created_at,
        "verification": verification,
        "problem": in_words(damage) if damage else verification and verification.error,
        "may_verify": request.user.has_perm(access.VERIFY),
        "backlog": OutboxEntry.objects.order_by("id")[:BACKLOG_COUNTED].count(),
        "backlog_limit": BACKLOG_COUNTED,
        "relay_trouble": heartbeats.trouble("relay"),
    }


@pages.panel(pages.DASHBOARD, "ledger/panels/chart.html", permission=access.READ_LOG, order=10)
def events_per_day(request: HttpRequest) -> dict[str, Any]:
    today = timezone.now().date()
    days = [today - timedelta(days=ago) for ago in range(DAYS_CHARTED - 1, -1, -1)]
    counts = dict(DailyCount.objects.filter(day__range=(days[0], today)).values_list("day", "events"))
    peak = max(counts.values(), default=0)
    bars = [(day, counts.get(day, 0), 100 * counts.get(day, 0) // (peak or 1)) for day in days]
    return {"bars": bars, "peak": peak, "total": sum(counts.values()), "ticks": [days[0], days[len(days) // 2], today]}


@pages.panel(pages.DASHBOARD, "ledger/panels/jobs.html", permission=access.READ_LOG, order=90)
def running_jobs(request: HttpRequest) -> dict[str, Any] | None:
    visible = kinds.visible_to(request.user)
    jobs = Job.objects.filter(kind__in=visible, status__in=Job.OPEN).order_by("id")[:8]
    return {"jobs": jobs, "worker_trouble": heartbeats.trouble("worker")} if visible else None
