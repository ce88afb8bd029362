"""Where each subscriber stands. None of it is domain state, and none of it holds personal text."""

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

CRASHED = "The worker stopped during the attempt."
KINDS = ("webhook", "nats", "kafka", "handler")


class Subscriber(models.Model):
    """A cursor in the log: a Python handler's or a subscription's. An event that goes through leaves no other row."""

    # A handler's name, or the UUID of a subscription: a webhook or a stream.
    id = models.TextField(primary_key=True)
    created_at = models.DateTimeField("created", db_default=Now())
    paused = models.BooleanField(db_default=False)

    # A subscription's scheme, host and port, and "" for a handler. The rest of a URL may be a credential.
    destination = models.TextField(db_default="")
    event_types = models.JSONField(null=True)
    encrypted_url = models.TextField(db_default="")
    encrypted_secret = models.TextField(db_default="")
    # Until when, in Unix time, each replaced secret still signs, by its ciphertext.
    retired_secrets = models.JSONField(db_default={})
    # Whether a subscription's messages hold personal fields.
    personal = models.BooleanField(db_default=True)
    # Counts its edits and rewinds. A turn ends when it changes.
    revision = models.IntegerField(db_default=0)
    # Every earlier event was delivered, is not wanted, or waits behind an open `Delivery`.
    position = models.BigIntegerField()
    # The events from `position` up to here are being sent. If a turn starts with it set, the last one crashed.
    sending_until = models.BigIntegerField(null=True)
    # Up to here events go strictly one at a time, to find the one that kills workers.
    careful_until = models.BigIntegerField(db_default=0)
    lease = models.UUIDField(null=True)
    # Until then it is leased, or rests because it asked to or keeps failing.
    busy_until = models.DateTimeField(null=True)
    slow = models.BooleanField(db_default=False)

    delivered = models.BigIntegerField(db_default=0)
    failures = models.BigIntegerField(db_default=0)
    failures_in_a_row = models.IntegerField(db_default=0)
    last_error = models.TextField(db_default="")
    last_failed_at = models.DateTimeField(null=True)
    last_delivered_at = models.DateTimeField(null=True)

    # Not a column: only the object that a new secret was made for has it.
    secret: str
    # Nor are these: whether an edit changed nothing, how many unsent events a rewind or an edit dropped, and the
    # position of the first event that the cursor has passed among the types that an edit added.
    unchanged = False
    skipped = 0
    missed_from: int | None = None

    class Meta:
        db_table = "ledger_subscribers"
        default_permissions = ()

    def __str__(self) -> str:
        # Several may share a host, and the rest of a URL is not for every reader.
        return f"{self.noun.capitalize()} {self.id[-6:]} to {self.destination}" if self.is_subscription else self.id

    @property
    def is_subscription(self) -> bool:
        return bool(self.destination)

    @property
    def kind(self) -> str:
        """One of `KINDS`."""
        scheme = self.destination.partition(":")[0]
        return "webhook" if scheme in ("http", "https") else scheme or "handler"

    @property
    def is_stream(self) -> bool:
        return self.kind not in ("webhook", "handler")

    @property
    def noun(self) -> str:
        return "stream" if self.is_stream else self.kind

    @property
    def is_resting(self) -> bool:
        """Whether it waits as it asked to. The one-second rests of a subscriber that is down do not count."""
        return not self.lease and self.busy_until is not None and (self.busy_until - timezone.now()).total_seconds() > 1


class Delivery(models.Model):
    """An event that did not go through when the cursor passed it. Until it is finished, its aggregate waits."""

    class Status(models.TextChoices):
        # Next in line, now that the one before it is finished.
        WAITING = "waiting"
        RETRYING = "retrying"
        DEAD = "dead"
        DELIVERED = "delivered"
        SKIPPED = "skipped"

    id = models.UUIDField(primary_key=True)
    subscriber = models.ForeignKey(Subscriber, models.CASCADE, db_index=False, related_name="deliveries")
    position = models.BigIntegerField()
    stream = models.BinaryField()
    event_id = models.UUIDField()
    event_type = models.TextField()
    aggregate_type = models.TextField()
    aggregate_id = models.TextField()
    aggregate_version = models.IntegerField()
    status = models.TextField(choices=Status)
    attempts = models.IntegerField(db_default=0)
    last_error = models.TextField(db_default="")
    created_at = models.DateTimeField("created", db_default=Now())
    # The subscriber's lease when an attempt began, until its outcome is stored.
    attempt_lease = models.UUIDField(null=True)
    # None once it is dead or finished.
    due_at = models.DateTimeField(null=True)
    # When it last became a dead letter. It stays set through a retry or a skip.
    dead_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "ledger_deliveries"
        verbose_name_plural = "deliveries"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                fields=["subscriber", "stream"], condition=Q(finished_at=None), name="ledger_deliveries_open"
            )
        ]
        indexes = [
            models.Index(fields=["subscriber", "status", "-id"], name="ledger_deliveries_status"),
            models.Index(fields=["-id"], condition=Q(status="dead"), name="ledger_deliveries_dead"),
            models.Index(
                fields=["subscriber", "due_at"], condition=Q(due_at__isnull=False), name="ledger_deliveries_due"
            ),
            models.Index(
                fields=["finished_at"], condition=Q(finished_at__isnull=False), name="ledger_deliveries_finished"
            ),
        ]

    def __str__(self) -> str:
        return f"The event at position {self.position:,}"

    @property
    def is_being_tried(self) -> bool:
        if self.attempt_lease is None or self.attempt_lease != self.subscriber.lease:
            return False
        return self.subscriber.busy_until is not None and self.subscriber.busy_until > timezone.now()

    @property
    def error(self) -> str:
        """Why the last attempt that has ended failed."""
        return CRASHED if self.attempt_lease and not self.is_being_tried else self.last_error
