"""Operators' acts on subscribers. A secret never enters one, nor more of a URL than its scheme, host and port."""

from ledger import access, registry
from ledger.payloads import Payload

VIEW = access.permission(
    "delivery.view_subscribers", "Read subscribers and dead letters", roles=[access.OPERATOR], reads_only=True
)
MANAGE = access.permission(
    "delivery.manage_subscribers",
    "Add and edit webhooks and streams, and pause, rewind and retry subscribers",
    roles=[access.OPERATOR],
)
# Its id is the subscriber's. A handler's history starts with the first act on it.
SUBSCRIPTION = registry.aggregate("outbox.subscription", read_permission=VIEW, page="admin:subscriber")


@registry.event("outbox.subscription_created", on=SUBSCRIPTION, says="added the subscription", first=True)
class SubscriptionCreated(Payload):
    """A webhook or stream was added. It gets events from `position` on."""

    destination: str
    event_types: list[str]
    position: int
    personal: bool = True


@registry.event("outbox.subscription_changed", on=SUBSCRIPTION, says="edited the subscription")
class SubscriptionChanged(Payload):
    """A webhook or stream was edited, and is now as this says."""

    destination: str
    # Whether any part of the URL or of a stream's credentials changed, which `destination` alone does not show.
    new_url: bool
    event_types: list[str]
    personal: bool


@registry.event("outbox.subscription_deleted", on=SUBSCRIPTION, says="deleted the subscription")
class SubscriptionDeleted(Payload):
    """A webhook or stream was deleted, with its secrets and its undelivered messages."""


@registry.event("outbox.secret_rotated", on=SUBSCRIPTION, says="replaced the webhook's secret")
class SecretRotated(Payload):
    """A webhook got a new signing secret."""


@registry.event("outbox.test_sent", on=SUBSCRIPTION, says="sent a test")
class TestSent(Payload):
    """A test of a webhook or stream. This event is what the receiver gets."""


@registry.event("outbox.subscription_paused", on=SUBSCRIPTION, says="paused the subscriber", first=None)
class SubscriptionPaused(Payload):
    """Nothing is sent to the subscriber until it is resumed."""

    # Whether ModLedger paused it, because the receiver answered 410.
    receiver_is_gone: bool = False


@registry.event("outbox.subscription_resumed", on=SUBSCRIPTION, says="resumed the subscriber", first=None)
class SubscriptionResumed(Payload):
    """The subscriber goes on from where it was paused."""


@registry.event("outbox.subscription_rewound", on=SUBSCRIPTION, says="rewound the subscriber", first=None)
class SubscriptionRewound(Payload):
    """The subscriber gets every event from `position` on, whether or not it had it before."""

    position: int
    previous_position: int
    personal: bool = True


@registry.event("outbox.events_skipped", on=SUBSCRIPTION, says="skipped events that were not sent", first=None)
class EventsSkipped(Payload):
    """The subscriber moved forward to `position`, past events that it never gets."""

    position: int
    previous_position: int
    personal: bool


@registry.event("outbox.failures_retried", on=SUBSCRIPTION, says="retried all failed deliveries", first=None)
class FailuresRetried(Payload):
    """All of the subscriber's dead letters and waiting retries were made due."""

    dead_letters: int
    retries: int


@registry.event("outbox.dead_letter_retried", on=SUBSCRIPTION, says="retried a dead letter", first=None)
class DeadLetterRetried(Payload):
    """The event at `position` is tried again, with a full set of attempts."""

    dead_letter_id: str
    position: int


@registry.event("outbox.dead_letter_skipped", on=SUBSCRIPTION, says="skipped a dead letter", first=None)
class DeadLetterSkipped(Payload):
    """The subscriber never gets the event at `position`. Its aggregate's later events go on."""

    dead_letter_id: str
    position: int
