"""Signs of life from background processes."""

import time
from contextlib import suppress
from datetime import timedelta

from django.utils import timezone

from ledger import db
from ledger.models import Heartbeat

# The worker's beat is a scheduled task, so it also shows that Celery beat and the broker are working.
PROCESSES = ("relay", "worker")
INTERVAL_SECONDS = 5
SILENT_AFTER = timedelta(seconds=20)


def beat(name: str, problem: str = "") -> None:
    # An outage cannot be recorded. The missing heartbeat shows it.
    with suppress(*db.OUTAGES):
        # One statement, because several processes share a name and may all be the first.
        Heartbeat.objects.bulk_create(
            [Heartbeat(name=name, seen_at=timezone.now(), problem=problem)],
            update_conflicts=True,
            unique_fields=["name"],
            update_fields=["seen_at", "problem"],
        )


def trouble(name: str) -> str:
    """Why the process is not doing its work, or "" if it is."""
    heartbeat = Heartbeat.objects.filter(name=name).first()
    if heartbeat is None or timezone.now() - heartbeat.seen_at > SILENT_AFTER:
        return f"The {name} is not running."
    return heartbeat.problem


def still_beating() -> list[str]:
    """Those that are running now. One that was seen lately may just have stopped, so this waits for its next beat."""
    seen = Heartbeat.objects.order_by("name").values_list("name", "seen_at")
    before = set(seen.all())
    if not any(timezone.now() - seen_at < SILENT_AFTER for _, seen_at in before):
        return []
    time.sleep(1.5 * INTERVAL_SECONDS)
    return [name for name, seen_at in seen.all() if (name, seen_at) not in before]
