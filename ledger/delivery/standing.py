"""How each subscriber is doing, for the admin, REST and metrics. It costs the same however long the log is."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from django.db.models import Exists, Min, OuterRef, Q, QuerySet
from django.template.defaultfilters import pluralize

from ledger import db, registry
from ledger.access import Principal
from ledger.delivery import credentials, handlers, selection
from ledger.delivery.events import MANAGE
from ledger.delivery.models import Delivery, Subscriber
from ledger.delivery.streams.brokers import Broker
from ledger.errors import Damaged
from ledger.formats.ids import age_of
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
    """The webhooks and streams, and the handlers that the code still has."""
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
        found.append(Standing(subscriber, lag, age_of(first_id) if first_id else 0.0, retrying, dead))
    return found


def event_types_of(subscriber: Subscriber) -> list[str]:
    return subscriber.event_types or list(handlers.registered[subscriber.id].event_types)


def unmatched_types(subscriber: Subscriber) -> dict[str, str]:
    return selection.unmatched(selection.kinds(), subscriber.event_types) if subscriber.event_types else {}


def wanted_kinds(subscriber: Subscriber) -> set[int]:
    return set(selection.select(selection.kinds(), subscriber.id, subscriber.event_types).kind_ids)


def unsent_before(subscriber: Subscriber, position: int, *, failed_too: bool) -> int:
    """How many events it would never get if its cursor moved there.

    With `failed_too`, its failed deliveries before there are dropped, and so are the events behind them.
    """
    earlier = LogEntry.objects.filter(kind__in=wanted_kinds(subscriber), position__lt=position)
    behind = _behind_a_failure(subscriber)
    counted: list[QuerySet[Any]] = [earlier.filter(~behind, position__gte=subscriber.position)]
    if failed_too:
        failed = subscriber.deliveries.filter(finished_at=None, position__lt=position)
        counted += [failed.exclude(status=Delivery.Status.SKIPPED), earlier.filter(behind)]
    return _count(*counted)


def unsent_of(subscriber: Subscriber, kind_ids: set[int]) -> int:
    """How many events of these kinds wait for their first attempt."""
    entries = LogEntry.objects.filter(kind__in=kind_ids)
    passed = entries.filter(_behind_a_failure(subscriber), position__lt=subscriber.position)
    return _count(passed, entries.filter(position__gte=subscriber.position))


def first_passed(subscriber: Subscriber, kind_ids: set[int], *, since: int) -> int | None:
    """The position of the first event of these kinds that only a rewind would send."""
    passed = LogEntry.objects.filter(kind__in=kind_ids, position__gte=since, position__lt=subscriber.position)
    return passed.filter(~_behind_a_failure(subscriber)).aggregate(first=Min("position"))["first"]


def _behind_a_failure(subscriber: Subscriber) -> Exists:
    failed = subscriber.deliveries.filter(finished_at=None)
    return Exists(failed.filter(stream=OuterRef("stream"), position__lt=OuterRef("position")))


def _count(*parts: QuerySet[Any]) -> int:
    return min(COUNTED, sum(part[:COUNTED].count() for part in parts))


def in_words(count: int) -> str:
    return f"{count:,}{' or more' if count == COUNTED else ''} event{pluralize(count)}"


def url_for(reader: Principal, subscriber: Subscriber) -> str | None:
    """The URL as this reader may see it. Its path may be a credential, so only managers see that. Logins are masked."""
    if not subscriber.is_subscription or not reader.has_perm(MANAGE):
        return subscriber.destination or None
    try:
        scheme, _, rest = credentials.url_of(subscriber).partition("://")
    except Damaged:
        return subscriber.destination
    login, at, _ = urlsplit(f"//{rest}").netloc.rpartition("@")
    return f"{scheme}://{MASK if at else ''}{rest.removeprefix(login)}"


def broker_for(reader: Principal, subscriber: Subscriber) -> dict[str, Any]:
    """For a stream's managers: its subject or topic, its TLS, and which credentials are set, but never their values."""
    if subscriber.is_stream and reader.has_perm(MANAGE):
        with suppress(Damaged):
            broker = Broker.of(subscriber)
            return {"channel": broker.channel, "tls": broker.uses_tls, "credentials": sorted(broker.credentials)}
    return {}


def may_see_event(reader: Principal, delivery: Delivery) -> bool:
    """Whether the reader may read the event, or messages can carry it. If neither, only its position is shown."""
    permission = registry.read_permission(delivery.aggregate_type, delivery.event_type)
    return selection.WEBHOOK_VIEW.has_perm(permission) or reader.has_perm(permission)
