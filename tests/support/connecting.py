"""Connections' background work, done in the test's own process."""

from django.utils import timezone

from ledger.jobs.models import Job
from moderation.connectors import polling
from moderation.connectors.models import Link, Wanted
from tests.support.background import run_jobs
from tests.support.delivery import deliver


def skip_the_wait():
    """End every wait for a rate limit or after trouble."""
    Job.objects.filter(status__in=Job.OPEN, lease=None).update(due_at=None)
    Link.objects.update(busy_until=timezone.now())
    Wanted.objects.update(due_at=timezone.now())


def enforce():
    """Turn decisions into enforcements, and send them as far as they get. It runs a backfill too."""
    skip_the_wait()
    deliver()
    run_jobs()


def poll(name):
    """One polling pass, with the fetches that are wanted."""
    skip_the_wait()
    Link.objects.update(poll_at=timezone.now())
    polling.take_turn(name)


def fetch_wanted(name):
    """Only the fetches."""
    skip_the_wait()
    Link.objects.update(poll_at=timezone.now().replace(year=2999))
    polling.take_turn(name)
