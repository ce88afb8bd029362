"""Connections and enforcements are aggregates. The other tables are working notes, with ids and no member's text."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from ledger import access, registry
from ledger.aggregates import Aggregate, Fact, Lookup
from moderation.connectors import events
from moderation.connectors.interface import Platform, platforms
from moderation.connectors.records import FLAG, Ref


class Connection(Aggregate):
    """Its id is its name, which starts the id of all that it brings."""

    aggregate_type = events.CONNECTION
    readers = (access.OPERATOR,)
    personal_fields = ("api_username",)
    is_setting = True

    class Status(models.TextChoices):
        ACTIVE = "active"
        PAUSED = "paused"
        DELETED = "deleted"

    platform = models.TextField()
    status = models.TextField(choices=Status)
    url = models.TextField("address")
    api_username = models.TextField("API username", null=True)
    private_messages = models.BooleanField("all private messages", default=False)
    connected_at = models.DateTimeField("connected")

    def __str__(self) -> str:
        return self.id

    @property
    def module(self) -> type[Platform]:
        return platforms[self.platform]

    @property
    def webhook_path(self) -> str:
        return f"/hooks/{self.id}/"

    def ours(self, their_id: str) -> str:
        return f"{self.id}:{their_id}"

    def name_of(self, ref: Ref) -> tuple[str, str]:
        return ref.type, self.ours(ref.id)

    def ref_of(self, aggregate_type: str, aggregate_id: str) -> Ref:
        return Ref(aggregate_type, aggregate_id.removeprefix(self.ours("")))

    def apply(self, event: Fact) -> None:
        if isinstance(new := event.data, events.Settings):
            self.url, self.api_username, self.private_messages = new.url, new.api_username, new.private_messages
        match event.data:
            case events.ConnectionAdded(platform=platform):
                self.platform, self.status, self.connected_at = platform, self.Status.ACTIVE.value, event.created_at
            case events.ConnectionPaused():
                self.status = self.Status.PAUSED.value
            case events.ConnectionResumed():
                self.status = self.Status.ACTIVE.value
            case events.ConnectionDeleted():
                self.status = self.Status.DELETED.value


class Enforcement(Aggregate):
    """One thing to do on a platform, and what came of it."""

    aggregate_type = events.ENFORCEMENT
    readers = (access.MODERATOR,)
    personal_fields = ("answer", "url")
    # Another ledger must not carry out this one's.
    is_setting = True
    on_target = Lookup["Enforcement"]("target_type", "target_id")

    class Status(models.TextChoices):
        PENDING = "pending"
        ENFORCED = "enforced"
        FAILED = "failed"
        MANUAL = "manual"
        # It became needless before it was sent.
        DROPPED = "dropped"

    connection = models.TextField()
    kind = models.TextField()
    status = models.TextField(choices=Status)
    target_type = models.TextField()
    target_id = models.TextField("target")
    user_id = models.TextField("member", null=True)
    decision_id = models.TextField("decision", null=True)
    undoing = models.BooleanField(default=False)
    summary = models.TextField(null=True)
    answer = models.TextField("the platform's answer", null=True)
    url = models.TextField("address", null=True)
    # Whether it waits for a person.
    waiting = models.BooleanField(default=False)
    closed_as = models.TextField(null=True)
    already_so = models.BooleanField("found so there", default=False)

    class Meta(Aggregate.Meta):
        indexes = [
            models.Index(fields=["connection", "id"], condition=Q(status="pending"), name="enforcement_pending"),
            models.Index(fields=["connection", "id"], condition=Q(waiting=True), name="enforcement_waiting"),
            models.Index(fields=["target_id", "id"], name="enforcement_target"),
            models.Index(fields=["decision_id", "id"], name="enforcement_decision"),
            models.Index(fields=["status", "id"], name="enforcement_status"),
        ]

    def __str__(self) -> str:
        if self.target_type == FLAG:
            return f"Close flag {self.target_id}"
        return f"{self.kind.capitalize()} {registry.noun(self.target_type)} {self.target_id}"

    @property
    def is_open(self) -> bool:
        return self.waiting or self.status == self.Status.PENDING

    @property
    def is_outstanding(self) -> bool:
        """Whether the ledger calls for it and the platform has not done it, even if that was given up."""
        return self.status != self.Status.ENFORCED and self.closed_as != "needless"

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.EnforcementRequested() as new:
                self.connection, self.kind, self.status = new.connection, new.kind, self.Status.PENDING.value
                self.target_type, self.target_id, self.user_id = new.target_type, new.target_id, new.user_id
                self.decision_id, self.undoing = new.decision_id, new.undoing
            case events.EnforcementAnswered() as new:
                self.status, self.summary, self.answer, self.url = new.status, new.summary, new.answer, new.url
                self.waiting, self.closed_as, self.already_so = new.status != "enforced", None, new.already_so
            case events.EnforcementRetried():
                self.status, self.waiting, self.closed_as = self.Status.PENDING.value, False, None
                self.summary = self.answer = self.url = None
            case events.EnforcementClosed(cause=cause):
                self.waiting, self.closed_as = False, cause
                if cause == "by_hand":
                    self.status = self.Status.ENFORCED.value
                elif self.status == self.Status.PENDING:
                    self.status = self.Status.DROPPED.value


class Link(models.Model):
    """A connection's credentials, its place in polling, and its health. It goes when the connection is deleted."""

    name = models.TextField(primary_key=True)
    # The connection's version when its settings last changed.
    revision = models.IntegerField()
    encrypted_key = models.TextField()
    encrypted_secret = models.TextField()
    cursor = models.JSONField(default=dict)
    poll_at = models.DateTimeField(default=timezone.now)
    lease = models.UUIDField(null=True)
    # Until then a worker is polling, or polling rests after trouble.
    busy_until = models.DateTimeField(default=timezone.now)
    # When a backup was restored. What was decided earlier may have been sent after that backup was taken.
    restored_at = models.DateTimeField(null=True)

    last_webhook_at = models.DateTimeField(null=True)
    last_event_at = models.DateTimeField(null=True)
    # When a polling pass last reached its end.
    polled_at = models.DateTimeField(null=True)
    # Why the latest request failed, or "" if it did not.
    trouble = models.TextField(default="")
    failures = models.BigIntegerField(default=0)
    failures_in_a_row = models.IntegerField(default=0)
    # Webhooks with a wrong signature. It counts at most one a second.
    unsigned = models.BigIntegerField(default=0)
    unsigned_at = models.DateTimeField(null=True)
    # Records that the ledger refused, and why the latest was.
    skipped = models.BigIntegerField(default=0)
    last_skip = models.TextField(default="")

    class Meta:
        default_permissions = ()


class AboutRef(models.Model):
    connection = models.TextField()
    type = models.TextField()
    their_id = models.TextField()

    class Meta:
        abstract = True
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["connection", "type", "their_id"], name="%(class)s_once")]

    @property
    def ref(self) -> Ref:
        return Ref(self.type, self.their_id)


class Wanted(AboutRef):
    """Something to ask the platform about."""

    due_at = models.DateTimeField()


class Tombstone(AboutRef):
    """The deletion of something that the ledger has not seen yet."""

    deleted_at = models.DateTimeField()
    noted_at = models.DateTimeField(default=timezone.now)


class FiledFlag(models.Model):
    """The report that one member's flag became."""

    key = models.TextField(primary_key=True)
    # With the connection's name before it.
    flag_id = models.TextField(db_index=True)
    # Null if it stays out, as an erased member's does.
    report_id = models.TextField(null=True, db_index=True)
    # Whether the platform has closed it, or was asked to.
    closed = models.BooleanField(default=False)

    class Meta:
        default_permissions = ()


class Attempt(models.Model):
    """How an enforcement that is not done yet has fared. It is committed before the request, to outlive a crash."""

    enforcement_id = models.TextField(primary_key=True)
    # The failures while the platform answered other requests.
    count = models.IntegerField(default=0)
    may_have_acted = models.BooleanField(default=False)
    # Whether a person has asked for another try since it may have acted.
    cleared = models.BooleanField(default=False)

    class Meta:
        default_permissions = ()
