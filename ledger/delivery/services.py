"""What operators do to subscribers. Each act is recorded."""

from contextlib import closing, suppress
from uuid import uuid4

from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone

from ledger import access, reading, registry
from ledger.delivery import events, handlers, selection, standing, tasks
from ledger.delivery.http import addresses
from ledger.delivery.models import Delivery, Subscriber
from ledger.delivery.retries import Refused
from ledger.delivery.webhooks import credentials
from ledger.delivery.webhooks.sender import Webhook
from ledger.errors import Forbidden, Invalid, InvalidTransition, NotFound
from ledger.formats.ids import as_uuid, checked_id, new_id
from ledger.identity import authority
from ledger.keys.vault import Vault
from ledger.log import backlog, tree
from ledger.recorder import WorkflowEvent, record

MOST_EVENT_TYPES = 100
Status = Delivery.Status


def create_webhook(
    *, url: str, event_types: list[str], position: int | None = None, personal: bool | None = None
) -> Subscriber:
    """Subscribe from a position, or from now. What it gives has `secret`, which is never shown again."""
    patterns = _checked_patterns(event_types)
    personal = _gets_personal_fields(personal, so_far=True)
    parsed = _checked_url(url)
    start = _now() if position is None else _checked_position(position)
    subscription_id, secret = new_id(), credentials.new_secret()
    with transaction.atomic():
        record(WorkflowEvent(subscription_id, events.SubscriptionCreated(parsed.origin, patterns, start, personal)))
        webhook = Subscriber.objects.create(
            id=subscription_id,
            destination=parsed.origin,
            event_types=patterns,
            position=start,
            personal=personal,
            encrypted_url=credentials.encrypt(subscription_id, "url", url),
            encrypted_secret=credentials.encrypt(subscription_id, "secret", secret),
        )
        tasks.hint()
    webhook.secret = secret
    return webhook


def change_webhook(
    *, subscriber_id: str, url: str | None = None, event_types: list[str] | None = None, personal: bool | None = None
) -> Subscriber:
    """Edit a webhook. A new URL replaces all of the old one, login included.

    With another scheme, host or port it also gets a new `secret`, so that nothing sent there is signed for the old one.
    """
    patterns = None if event_types is None else _checked_patterns(event_types)
    origin = None if url is None else _checked_url(url).origin
    with transaction.atomic():
        webhook = get(subscriber_id, webhook=True, lock=True)
        new_url = url is not None and url != credentials.decrypt(Vault(), "url", webhook.encrypted_url)
        if not new_url and patterns in (None, webhook.event_types) and personal in (None, webhook.personal):
            webhook.unchanged = True
            return webhook
        webhook.personal = _gets_personal_fields(personal, so_far=webhook.personal)
        patterns = patterns or standing.event_types_of(webhook)
        _change_types(webhook, patterns)
        webhook.revision += 1
        moved, webhook.destination = origin not in (None, webhook.destination), origin or webhook.destination
        changed = events.SubscriptionChanged(webhook.destination, new_url, patterns, webhook.personal)
        record(WorkflowEvent(subscriber_id, changed))
        if url and new_url:
            webhook.encrypted_url, webhook.failures_in_a_row = credentials.encrypt(subscriber_id, "url", url), 0
            webhook.deliveries.filter(status=Status.RETRYING).update(due_at=Now())
        if moved:
            _replace_secret(webhook, still_signing={})
        return _wake(webhook)


def _change_types(webhook: Subscriber, patterns: list[str]) -> None:
    """Set its types, and note which events it does not get as a result."""
    before, webhook.event_types = standing.wanted_kinds(webhook), patterns
    after = standing.wanted_kinds(webhook)
    webhook.skipped = standing.unsent_of(webhook, before - after)
    if added := after - before:
        created = next(iter(reading.history(events.SUBSCRIPTION, webhook.id)))
        webhook.missed_from = standing.first_passed(webhook, added, since=(created.payload or {}).get("position", 0))


@transaction.atomic
def delete_webhook(*, subscriber_id: str) -> None:
    get(subscriber_id, webhook=True, lock=True).delete()
    record(WorkflowEvent(subscriber_id, events.SubscriptionDeleted()))


@transaction.atomic
def rotate_secret(*, subscriber_id: str) -> Subscriber:
    webhook = get(subscriber_id, webhook=True, lock=True)
    retiring = {webhook.encrypted_secret: timezone.now().timestamp() + credentials.OVERLAP_SECONDS}
    _replace_secret(webhook, still_signing=credentials.still_signing(webhook.retired_secrets | retiring))
    return webhook


def record_test(*, subscriber_id: str) -> str:
    """Gives the id of the event for `send_test`."""
    get(subscriber_id, webhook=True)
    return record(WorkflowEvent(subscriber_id, events.TestSent()))[0].event_id


def send_test(*, event_id: str) -> str | None:
    """Send it now, whatever the webhook's types and state, and outside any transaction. Gives why it failed, if so."""
    event = reading.stored_event(event_id)
    with closing(Webhook(event.aggregate_id)) as target:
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
    """Only webhooks and read models can be rewound. Any other handler would do its work twice."""
    return subscriber.is_webhook or handlers.registered[subscriber.id].imported


@transaction.atomic
def rewind(*, subscriber_id: str, position: int = 0, personal: bool | None = None, skip: bool = False) -> Subscriber:
    """Send everything from a position on. Failed deliveries from there on start afresh in their turn.

    Only with `skip` may the position lie past events that were not sent yet. It drops earlier failed deliveries too.
    """
    subscriber = get(subscriber_id, lock=True)
    if not may_rewind(subscriber):
        raise InvalidTransition("This handler starts work, so it must not get the same events again.")
    if subscriber.is_webhook:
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
    """Whether they can read all the personal data that a webhook can carry. None is the command line."""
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


def _checked_url(url: str) -> addresses.Url:
    if url.partition("://")[2].startswith(f"{standing.MASK}@"):
        raise Invalid(f"{standing.MASK} hides a user name and password. Give them in full, or none.", field="url")
    return addresses.checked(url)


def _replace_secret(webhook: Subscriber, *, still_signing: dict[str, float]) -> None:
    webhook.secret, webhook.retired_secrets = credentials.new_secret(), still_signing
    webhook.encrypted_secret = credentials.encrypt(webhook.id, "secret", webhook.secret)
    webhook.save(update_fields=["encrypted_secret", "retired_secrets"])
    record(WorkflowEvent(webhook.id, events.SecretRotated()))


def _now() -> int:
    """The log's next position. It waits for the relay, so that a new webhook gets no event recorded before it."""
    with suppress(backlog.NotSealedYet):
        backlog.wait()
    return tree.size()


def _checked_position(position: int) -> int:
    size = tree.size()
    if not 0 <= position <= size:
        raise Invalid(f"Must be from 0 to {size}, where the log ends.", field="position")
    return position


def get(subscriber_id: str, *, webhook: bool = False, lock: bool = False) -> Subscriber:
    """Find a subscriber. With `webhook`, a handler is refused."""
    rows = standing.subscribers().filter(id=subscriber_id)
    if (subscriber := (rows.select_for_update() if lock else rows).first()) is None:
        raise NotFound("There is no such subscriber.")
    if webhook and not subscriber.is_webhook:
        raise InvalidTransition("This subscriber is a Python handler, not a webhook.")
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
