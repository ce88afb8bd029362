"""What operators do to subscribers. Each act is recorded."""

from contextlib import closing, suppress
from uuid import uuid4

from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone

from ledger import access, reading, registry
from ledger.delivery import credentials, events, handlers, selection, standing, tasks
from ledger.delivery.http import addresses
from ledger.delivery.models import Delivery, Subscriber
from ledger.delivery.retries import Refused
from ledger.delivery.streams import brokers
from ledger.delivery.streams.sender import Stream
from ledger.delivery.webhooks.sender import Webhook
from ledger.errors import Forbidden, Invalid, InvalidTransition, NotFound
from ledger.formats.ids import as_uuid, checked_id, new_id
from ledger.identity import authority
from ledger.log import backlog, tree
from ledger.recorder import WorkflowEvent, record

MOST_EVENT_TYPES = 100
Status = Delivery.Status


def create_subscription(
    *, url: str, event_types: list[str], position: int | None = None, personal: bool | None = None, **given: str
) -> Subscriber:
    """Add a webhook or a stream, from a position or from now. `given` has a stream's `brokers.CREDENTIALS`.

    A webhook comes back with `secret`, which is never shown again.
    """
    patterns = _checked_patterns(event_types)
    personal = _gets_personal_fields(personal, so_far=not brokers.is_stream(url))
    origin = _checked_origin(url, given)
    start = _now() if position is None else _checked_position(position)
    subscription = Subscriber(id=new_id(), destination=origin, event_types=patterns, position=start, personal=personal)
    with transaction.atomic():
        record(WorkflowEvent(subscription.id, events.SubscriptionCreated(origin, patterns, start, personal)))
        subscription.encrypted_url = credentials.encrypt(subscription.id, "url", url)
        if subscription.is_stream:
            credentials.set_for_stream(subscription, given)
        else:
            _give_secret(subscription)
        subscription.save(force_insert=True)
        tasks.hint()
    return subscription


def change_subscription(
    *,
    subscriber_id: str,
    url: str | None = None,
    event_types: list[str] | None = None,
    personal: bool | None = None,
    **given: str,
) -> Subscriber:
    """Edit a webhook or a stream. A new URL replaces all of the old one, with its login and a stream's credentials.

    A webhook with another scheme, host or port gets a new `secret`, so that nothing is signed for the old one.
    """
    patterns = None if event_types is None else _checked_patterns(event_types)
    if given and url is None:
        raise Invalid("Give the URL too: it and all of the credentials are replaced together.", field="url")
    origin = None if url is None else _checked_origin(url, given)
    with transaction.atomic():
        found = get(subscriber_id, subscription=True, lock=True)
        if url is not None and brokers.is_stream(url) != found.is_stream:
            raise Invalid("A webhook cannot become a stream, nor a stream a webhook. Add a new one.", field="url")
        new_url = url is not None and (
            url != credentials.url_of(found) or (found.is_stream and given != credentials.of_stream(found))
        )
        if not new_url and patterns in (None, found.event_types) and personal in (None, found.personal):
            found.unchanged = True
            return found
        if url and found.is_stream:
            _check_tls_stays(brokers.Broker.of(found), brokers.Broker.parse(url, given))
        found.personal = _gets_personal_fields(personal, so_far=found.personal)
        patterns = patterns or standing.event_types_of(found)
        _change_types(found, patterns)
        found.revision += 1
        moved, found.destination = origin not in (None, found.destination), origin or found.destination
        record(
            WorkflowEvent(found.id, events.SubscriptionChanged(found.destination, new_url, patterns, found.personal))
        )
        if url and new_url:
            found.encrypted_url, found.failures_in_a_row = credentials.encrypt(subscriber_id, "url", url), 0
            found.deliveries.filter(status=Status.RETRYING).update(due_at=Now())
        if new_url and found.is_stream:
            credentials.set_for_stream(found, given)
        elif moved:
            _replace_secret(found, still_signing={})
        return _wake(found)


def _check_tls_stays(old: brokers.Broker, new: brokers.Broker) -> None:
    """A certificate that was not given again must not put the login and the events on the network in the clear."""
    if old.uses_tls and not new.uses_tls and new.tls_option is None:
        raise Invalid(
            "This would turn TLS off. Give the certificates again, or add the option tls=true or tls=false.",
            field="url",
        )


def _change_types(subscription: Subscriber, patterns: list[str]) -> None:
    """Set its types, and note which events it does not get as a result."""
    before, subscription.event_types = standing.wanted_kinds(subscription), patterns
    after = standing.wanted_kinds(subscription)
    subscription.skipped = standing.unsent_of(subscription, before - after)
    if added := after - before:
        created = next(iter(reading.history(events.SUBSCRIPTION, subscription.id)))
        subscription.missed_from = standing.first_passed(
            subscription, added, since=(created.payload or {}).get("position", 0)
        )


@transaction.atomic
def delete_subscription(*, subscriber_id: str) -> None:
    get(subscriber_id, subscription=True, lock=True).delete()
    record(WorkflowEvent(subscriber_id, events.SubscriptionDeleted()))


@transaction.atomic
def rotate_secret(*, subscriber_id: str) -> Subscriber:
    webhook = get(subscriber_id, subscription=True, lock=True)
    if webhook.is_stream:
        raise InvalidTransition("A stream has no signing secret. To replace its credentials, edit it.")
    retiring = {webhook.encrypted_secret: timezone.now().timestamp() + credentials.OVERLAP_SECONDS}
    _replace_secret(webhook, still_signing=credentials.still_signing(webhook.retired_secrets | retiring))
    return webhook


def record_test(*, subscriber_id: str) -> str:
    """Gives the id of the event for `send_test`."""
    get(subscriber_id, subscription=True)
    return record(WorkflowEvent(subscriber_id, events.TestSent()))[0].event_id


def send_test(*, event_id: str) -> str | None:
    """Send it now, whatever the subscription's types and state, and outside any transaction. Gives any failure."""
    event = reading.stored_event(event_id)
    with closing((Stream if get(event.aggregate_id).is_stream else Webhook)(event.aggregate_id)) as target:
        try:
            target.send([event])
        except Refused as refusal:
            return str(refusal)
    return None


@transaction.atomic
def pause(*, subscriber_id: str) -> Subscriber:
    subscriber = get(subscriber_id, lock=True)
    if subscriber.paused:
        raise InvalidTransition("The subscriber is already paused.")
    subscriber.paused = True
    subscriber.save(update_fields=["paused"])
    record(WorkflowEvent(subscriber_id, events.SubscriptionPaused()))
    return subscriber


@transaction.atomic
def resume(*, subscriber_id: str) -> Subscriber:
    subscriber = get(subscriber_id, lock=True)
    if not subscriber.paused:
        raise InvalidTransition("The subscriber is not paused.")
    subscriber.paused = False
    record(WorkflowEvent(subscriber_id, events.SubscriptionResumed()))
    return _wake(subscriber)


def may_rewind(subscriber: Subscriber) -> bool:
    """Only subscriptions and read models can be rewound. Any other handler would do its work twice."""
    return subscriber.is_subscription or handlers.registered[subscriber.id].imported


@transaction.atomic
def rewind(*, subscriber_id: str, position: int = 0, personal: bool | None = None, skip: bool = False) -> Subscriber:
    """Send everything from a position on. Failed deliveries from there on start afresh in their turn.

    Only with `skip` may the position lie past events that were not sent yet. It drops earlier failed deliveries too.
    """
    subscriber = get(subscriber_id, lock=True)
    if not may_rewind(subscriber):
        raise InvalidTransition("This handler starts work, so it must not get the same events again.")
    if subscriber.is_subscription:
        subscriber.personal = _gets_personal_fields(personal, so_far=subscriber.personal)
    subscriber.skipped = standing.unsent_before(subscriber, _checked_position(position), failed_too=skip)
    if subscriber.skipped and not skip:
        raise Invalid(
            f"It is at {subscriber.position}, so it would never get {standing.in_words(subscriber.skipped)}. "
            "Give an earlier position, or choose to skip.",
            field="position",
        )
    moved = events.EventsSkipped if subscriber.skipped else events.SubscriptionRewound
    record(WorkflowEvent(subscriber_id, moved(position, subscriber.position, subscriber.personal)))
    subscriber.deliveries.filter(finished_at=None, position__gte=0 if skip else position).delete()
    if subscriber.skipped and subscriber.lease and position == subscriber.position:
        # The cursor stays, so a turn in progress would go on with the dropped deliveries unless it lost its lease.
        subscriber.lease = uuid4()
    subscriber.position, subscriber.sending_until, subscriber.careful_until = position, None, 0
    subscriber.revision += 1
    return _wake(subscriber)


@transaction.atomic
def retry_all(*, subscriber_id: str) -> Subscriber:
    subscriber = get(subscriber_id, lock=True)
    retries = subscriber.deliveries.filter(status=Status.RETRYING).update(due_at=Now())
    dead = subscriber.deliveries.filter(status=Status.DEAD).update(status=Status.RETRYING, attempts=0, due_at=Now())
    record(WorkflowEvent(subscriber_id, events.FailuresRetried(dead_letters=dead, retries=retries)))
    return _wake(subscriber)


@transaction.atomic
def retry_dead_letter(*, dead_letter_id: str) -> Delivery:
    letter = _lock_dead_letter(dead_letter_id)
    letter.attempts = 0
    record(WorkflowEvent(letter.subscriber_id, events.DeadLetterRetried(str(letter.id), letter.position)))
    return _reopen(letter, Status.RETRYING)


@transaction.atomic
def skip_dead_letter(*, dead_letter_id: str) -> Delivery:
    letter = _lock_dead_letter(dead_letter_id)
    record(WorkflowEvent(letter.subscriber_id, events.DeadLetterSkipped(str(letter.id), letter.position)))
    return _reopen(letter, Status.SKIPPED)


def may_send_personal_fields(asker: access.Principal | None) -> bool:
    """Whether they can read all the personal data that a message can carry. None is the command line."""
    needed = {
        registry.read_permission(kind.aggregate_type, kind.name)
        for kind in registry.event_types.values()
        if kind.personal
    }
    carried = filter(selection.WEBHOOK_VIEW.has_perm, {*needed, access.READ_PLATFORM_TYPES})
    return asker is None or all(map(asker.has_perm, carried))


def _gets_personal_fields(wanted: bool | None, *, so_far: bool) -> bool:
    try:
        allowed = may_send_personal_fields(authority.current_caller())
    except Forbidden:
        allowed = False
    if wanted and not allowed:
        raise Forbidden("You may not read members' text, so you cannot have it sent. Ask an owner.", field="personal")
    return allowed and (so_far if wanted is None else wanted)


def _checked_patterns(event_types: list[str]) -> list[str]:
    if not 0 < len(event_types) <= MOST_EVENT_TYPES:
        raise Invalid(f"Must list 1 to {MOST_EVENT_TYPES} event types, such as report.* or *.", field="event_types")
    return list(dict.fromkeys(checked_id(pattern, "event_types") for pattern in event_types))


def _checked_origin(url: str, given: dict[str, str]) -> str:
    if url.partition("://")[2].startswith(f"{standing.MASK}@"):
        raise Invalid(f"{standing.MASK} hides a user name and password. Give them in full, or none.", field="url")
    if refused := given.keys() - (brokers.CREDENTIALS if brokers.is_stream(url) else ()):
        raise Invalid("Is only for a nats:// or kafka:// URL.", field=min(refused))
    if url.lower().startswith(("http:", "https:")):
        return addresses.checked(url).origin
    if not brokers.is_stream(url):
        raise Invalid("Must be an http, https, nats or kafka URL with a host.", field="url")
    broker = brokers.Broker.parse(url, given)
    broker.publisher()
    addresses.check(addresses.Endpoint(broker.host, broker.port))
    return broker.origin


def _give_secret(webhook: Subscriber) -> None:
    webhook.secret = credentials.new_secret()
    webhook.encrypted_secret = credentials.encrypt(webhook.id, "secret", webhook.secret)


def _replace_secret(webhook: Subscriber, *, still_signing: dict[str, float]) -> None:
    _give_secret(webhook)
    webhook.retired_secrets = still_signing
    webhook.save(update_fields=["encrypted_secret", "retired_secrets"])
    record(WorkflowEvent(webhook.id, events.SecretRotated()))


def _now() -> int:
    """The log's next position. It waits for the relay, so that a new subscriber gets no event recorded before it."""
    with suppress(backlog.NotSealedYet):
        backlog.wait()
    return tree.size()


def _checked_position(position: int) -> int:
    size = tree.size()
    if not 0 <= position <= size:
        raise Invalid(f"Must be from 0 to {size}, where the log ends.", field="position")
    return position


def get(subscriber_id: str, *, subscription: bool = False, lock: bool = False) -> Subscriber:
    """Find a subscriber. With `subscription`, a handler is refused."""
    rows = standing.subscribers().filter(id=subscriber_id)
    if (subscriber := (rows.select_for_update() if lock else rows).first()) is None:
        raise NotFound("There is no such subscriber.")
    if subscription and not subscriber.is_subscription:
        raise InvalidTransition("This subscriber is a Python handler, not a webhook or a stream.")
    return subscriber


def _lock_dead_letter(dead_letter_id: str) -> Delivery:
    spelled = as_uuid(dead_letter_id)
    letters = Delivery.objects.filter(id__in=[spelled] if spelled else [], dead_at__isnull=False)
    # A subscriber's row is the lock of all its deliveries.
    subscribers = [get(subscriber_id, lock=True) for subscriber_id in letters.values_list("subscriber_id", flat=True)]
    if not subscribers or (letter := letters.first()) is None:
        raise NotFound("There is no such dead letter.")
    if letter.status != Status.DEAD:
        raise InvalidTransition("The dead letter was already retried or skipped.")
    letter.subscriber = subscribers[0]
    return letter


def _reopen(letter: Delivery, status: Delivery.Status) -> Delivery:
    letter.status, letter.due_at = status, Now()
    letter.save()
    _wake(letter.subscriber)
    return letter


def _wake(subscriber: Subscriber) -> Subscriber:
    """Save a locked subscriber, and end its rest."""
    if subscriber.lease is None:
        subscriber.busy_until = None
    subscriber.save()
    tasks.hint()
    return subscriber
