"""How each subscriber is doing, for the admin, REST and metrics. It costs the same however long the log is."""

import time
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from django.db.models import Q, QuerySet
from django.template.defaultfilters import pluralize

from ledger import db, registry
from ledger.access import Principal
from ledger.delivery import handlers, selection
from ledger.delivery.events import MANAGE
from ledger.delivery.models import Delivery, Subscriber
from ledger.delivery.webhooks import credentials
from ledger.errors import Damaged
from ledger.formats.ids import uuid_bytes
from ledger.keys.vault import Vault
from ledger.models import LogEntry

SQL = db.queries(__file__, "standing")
COUNTED = 10_000
# Stands for the user name and password of a URL.
MASK = "***"


class Standing(NamedTuple):
    """Counts stop at `COUNTED`."""

    subscriber: Subscriber
    # Sealed events that it wants and has not had, those behind a failure included.
    lag: int
    # Since the first of them was recorded.
    lag_seconds: float
    retrying: int
    dead_letters: int


def subscribers() -> QuerySet[Subscriber]:
    """The webhooks, and the handlers that the code still has."""
    return Subscriber.objects.filter(~Q(destination="") | Q(id__in=list(handlers.registered)))


def dead_letters() -> QuerySet[Delivery]:
    return Delivery.objects.filter(status=Delivery.Status.DEAD, subscriber__in=subscribers())


def standings(among: Iterable[Subscriber] | None = None) -> list[Standing]:
    """For every subscriber, or for some. Two queries, and one more for each."""
    chosen = list(subscribers().order_by("destination", "id") if among is None else among)
    kinds = selection.kinds()
    found = []
    for subscriber in chosen:
        wanted = selection.select(kinds, subscriber.id, subscriber.event_types)
        question = {"id": subscriber.id, "position": subscriber.position, "kinds": wanted.kind_ids, "limit": COUNTED}
        ((lag, first_id, retrying, dead),) = db.rows(SQL["standing"], question)
        found.append(Standing(subscriber, lag, _age(first_id) if first_id else 0.0, retrying, dead))
    return found


def event_types_of(subscriber: Subscriber) -> list[str]:
    return subscriber.event_types or list(handlers.registered[subscriber.id].event_types)


def unmatched_types(subscriber: Subscriber) -> dict[str, str]:
    return selection.unmatched(selection.kinds(), subscriber.event_types) if subscriber.event_types else {}


def unsent_before(subscriber: Subscriber, position: int) -> int:
    """How many events it would never get if its cursor moved there. Those behind a failed delivery still follow it."""
    wanted = selection.select(selection.kinds(), subscriber.id, subscriber.event_types)
    ahead = LogEntry.objects.filter(kind__in=wanted.kind_ids, position__gte=subscriber.position, position__lt=position)
    return ahead.exclude(stream__in=subscriber.deliveries.filter(finished_at=None).values("stream"))[:COUNTED].count()


def in_words(count: int) -> str:
    return f"{count:,}{' or more' if count == COUNTED else ''} event{pluralize(count)}"


def url_for(reader: Principal, subscriber: Subscriber) -> str | None:
    """The URL as this reader may see it. Its path may be a credential, so only managers see that. Logins are masked."""
    if not subscriber.is_webhook or not reader.has_perm(MANAGE):
        return subscriber.destination or None
    try:
        scheme, _, rest = credentials.decrypt(Vault(), "url", subscriber.encrypted_url).partition("://")
    except Damaged:
        return subscriber.destination
    login, at, _ = urlsplit(f"//{rest}").netloc.rpartition("@")
    return f"{scheme}://{MASK if at else ''}{rest.removeprefix(login)}"


def may_see_event(reader: Principal, delivery: Delivery) -> bool:
    """Whether the reader may read the event, or webhooks can carry it. If neither, only its position is shown."""
    permission = registry.read_permission(delivery.aggregate_type, delivery.event_type)
    return selection.WEBHOOK_VIEW.has_perm(permission) or reader.has_perm(permission)


def _age(event_id: str) -> float:
    """Seconds since the event was recorded. The time is taken from its UUIDv7, as the event may be archived."""
    return max(0.0, round(time.time() - int.from_bytes(uuid_bytes(event_id)[:6]) / 1000, 3))
