"""Fetching what webhooks left unclear, and the polling pass that catches what they missed."""

from contextlib import closing, suppress
from datetime import datetime, timedelta
from time import monotonic
from typing import Any
from uuid import uuid4

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from ledger import broker
from ledger.jobs.runner import LeaseLost
from ledger.runtime.conf import options
from moderation.connectors import intake, links
from moderation.connectors.models import Connection, Link, Wanted
from moderation.connectors.session import Down, Rejected, Trouble

# After this long, a turn leaves the rest to the next.
TURN_SECONDS = 30
FETCHES_BETWEEN_PAGES = 20
# How long a fetch that the platform failed at stands back for the others.
SET_ASIDE = timedelta(minutes=1)


def due() -> QuerySet[Link]:
    now = timezone.now()
    has_wanted = Exists(Wanted.objects.filter(connection=OuterRef("name"), due_at__lte=now))
    paused = Connection.objects.filter(status=Connection.Status.PAUSED).values("id")
    return Link.objects.filter(Q(poll_at__lte=now) | has_wanted, busy_until__lte=now).exclude(name__in=paused)


def take_turn(name: str) -> None:
    """Do what is due for a connection, unless another worker is at it."""
    lease = uuid4()
    if due().filter(name=name).update(lease=lease, busy_until=_in(options.lease_seconds)):
        with suppress(LeaseLost, Link.DoesNotExist):
            Turn(Link.objects.get(name=name, lease=lease)).run()


class Turn:
    def __init__(self, link: Link) -> None:
        opened = links.opened(link)
        self.link, self.connection, self.platform = link, opened.connection, opened.platform()

    def run(self) -> None:
        deadline, rest = monotonic() + TURN_SECONDS, 0.0
        try:
            with closing(self.platform.http):
                # Both run each time, so that neither starves the other.
                while self._fetch_some() | self._poll():
                    links.note_success(self.link)
                    if monotonic() > deadline or broker.worker_is_stopping():
                        break
        except Trouble as trouble:
            links.note_trouble(self.link.name, trouble)
            rest = links.wait_after(self.link, trouble)
        self._update(lease=None, busy_until=_in(rest))

    def _fetch_some(self) -> bool:
        waiting = Wanted.objects.filter(connection=self.link.name, due_at__lte=timezone.now())
        some = list(waiting.order_by("due_at")[:FETCHES_BETWEEN_PAGES])
        for wanted in some:
            seen_at, row = timezone.now(), Wanted.objects.filter(id=wanted.id)
            try:
                with links.calling(self.platform, self._renew):
                    found = list(self.platform.fetch(wanted.ref))
            except Rejected as refusal:
                links.note_trouble(self.link.name, refusal)
                self.link.trouble, found = str(refusal), []
            except Down:
                row.update(due_at=timezone.now() + SET_ASIDE)
                raise
            with transaction.atomic():
                batch = intake.take(self.connection, found, seen_at=seen_at)
                # If it was wanted again meanwhile, this answer may be too old.
                row.filter(due_at__lte=seen_at).delete()
                batch.note_on(self.link)
        return bool(some)

    def _poll(self) -> bool:
        if self.link.poll_at > (seen_at := timezone.now()):
            return False
        with links.calling(self.platform, self._renew):
            page = self.platform.poll(self.link.cursor)
        ended = {} if page.more else {"polled_at": seen_at, "poll_at": _in(self.platform.poll_seconds)}
        with transaction.atomic():
            intake.take(self.connection, page.records, seen_at=seen_at).note_on(self.link)
            self._update(cursor=page.cursor, **ended)
        return True

    def _renew(self) -> None:
        self._update(busy_until=_in(options.lease_seconds))

    def _update(self, **changes: Any) -> None:
        """This is the fence. Editing or pausing the connection takes the lease away too."""
        if not Link.objects.filter(name=self.link.name, lease=self.link.lease).update(**changes):
            raise LeaseLost
        vars(self.link).update(changes)


def _in(seconds: float) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)
