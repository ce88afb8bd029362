"""Signs of life from background processes."""

from contextlib import suppress
from datetime import timedelta

from django.utils import timezone

from ledger import db
from ledger.models import Heartbeat

INTERVAL_SECONDS = 5
SILENT_AFTER = timedelta(seconds=30)


def beat(name: str, problem: str = "") -> None:
    # With the database away there is nowhere to say so, and the silence says it.
    with suppress(*db.OUTAGES):
        Heartbeat(name=name, seen_at=timezone.now(), problem=problem).save()


def trouble(name: str) -> str:
    """Why the process is not doing its work, or "" if it is."""
    heartbeat = Heartbeat.objects.filter(name=name).first()
    if heartbeat is None or timezone.now() - heartbeat.seen_at > SILENT_AFTER:
        return f"The {name} is not running."
    return heartbeat.problem
