from datetime import datetime

from django.db import models
from django.db.models import Q
from django.utils import timezone

from ledger import access, retention
from ledger.aggregates import Aggregate, Fact, Lookup
from privacy import events
from privacy.scope.resources import Resource, labels


class AboutResource(Aggregate):
    resource_type = models.TextField("type", choices=labels)
    resource_id = models.TextField("id")
    # A page sets this, if its reader may know the person's name.
    person_name: str | None = None

    class Meta(Aggregate.Meta):
        abstract = True
        indexes = [
            models.Index(fields=["-created_at", "-id"], name="privacy_%(class)s_newest"),
            models.Index(fields=["resource_id", "created_at"], name="privacy_%(class)s_resource"),
        ]

    @property
    def resource(self) -> Resource:
        return Resource(self.resource_type, self.resource_id)

    @property
    def subject(self) -> str:
        named = f"{self.person_name} ({self.resource_id})" if self.person_name else self.resource_id
        return f"{labels()[self.resource_type].lower()} {named}"

    @property
    def dossier(self) -> str:
        return self.resource.dossier

    @property
    def names(self) -> tuple[str, str, str]:
        """The first three fields of each of its payloads."""
        return self.id, self.resource_type, self.resource_id


class Deletion(AboutResource):
    class Status(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        HELD = "held"
        COMPLETED = "completed"
        REJECTED = "rejected"

    aggregate_type = events.DELETION
    open_on = Lookup["Deletion"]("resource_type", "resource_id", when=lambda deletion: deletion.is_open)
    readers = (access.PLATFORM, access.PRIVACY_OFFICER)

    status = models.TextField(choices=Status, default=Status.PENDING)
    requested_by = models.TextField(null=True)
    received_at = models.DateTimeField("received")
    due_at = models.DateTimeField("due")
    extended = models.BooleanField(default=False)
    decided_by = models.TextField(null=True)
    decided_at = models.DateTimeField("decided", null=True)
    ended_at = models.DateTimeField("ended", null=True)
    erased = models.JSONField("keys destroyed", default=dict)
    completion_event_id = models.TextField(null=True)

    class Meta(AboutResource.Meta):
        verbose_name = "deletion request"
        indexes = [
            *AboutResource.Meta.indexes,
            models.Index(fields=["status", "-created_at", "-id"], name="privacy_deletion_status"),
            models.Index(fields=["due_at"], condition=Q(ended_at=None), name="privacy_deletion_due"),
            models.Index(fields=["-ended_at", "due_at", "id"], name="privacy_deletion_listed"),
        ]

    def __str__(self) -> str:
        return f"Deletion of {self.subject}"

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.DeletionRequested() as asked:
                self.resource_type, self.resource_id = asked.resource_type, asked.resource_id
                self.requested_by, self.received_at, self.due_at = event.actor_id, asked.received_at, asked.due_at
            case events.DeletionBackdated(received_at=received_at, due_at=due_at):
                self.received_at, self.due_at = received_at, due_at
            case events.DeletionExtended(due_at=due_at):
                self.extended, self.due_at = True, due_at
            case events.DeletionApproved():
                self.status, self.decided_by, self.decided_at = self.Status.APPROVED, event.actor_id, event.occurred_at
            case events.DeletionRejected():
                self.status, self.decided_by = self.Status.REJECTED, event.actor_id
                self.decided_at = self.ended_at = event.occurred_at
            case events.DeletionHeld() | events.ErasureBlocked():
                self.status = self.Status.HELD
            case events.ErasureResumed():
                self.status = self.Status.APPROVED
            case events.ErasureCompleted(erased=erased):
                self.status, self.ended_at = self.Status.COMPLETED, event.occurred_at
                self.erased, self.completion_event_id = erased, event.event_id

    @property
    def is_open(self) -> bool:
        return self.ended_at is None

    @property
    def overdue(self) -> bool:
        return self.is_open and self.due_at < timezone.now()


class Reasons(AboutResource):
    """What officers wrote on a deletion request, under the same id. It is secret, as it may mention holds."""

    aggregate_type = events.REASONS
    readers = (access.PRIVACY_OFFICER,)
    personal_fields = ("decision", "extension", "confirmed_holds")

    decision = models.TextField(null=True)
    extension = models.TextField(null=True)
    confirmed_holds = models.JSONField(default=list)

    class Meta(Aggregate.Meta):
        verbose_name = verbose_name_plural = "reasons for deletion requests"

    def __str__(self) -> str:
        return f"Reasons given on the deletion of {self.subject}"

    def apply(self, event: Fact) -> None:
        given: events.ReasonGiven | events.HoldsConfirmed = event.data
        self.resource_type, self.resource_id = given.resource_type, given.resource_id
        if isinstance(given, events.HoldsConfirmed):
            self.confirmed_holds = given.hold_ids
        else:
            setattr(self, given.step, given.reason)


class Hold(AboutResource):
    STATUSES = ("scheduled", "active", "released", "expired")

    aggregate_type = events.HOLD
    readers = (access.PRIVACY_OFFICER,)
    # What is held is as secret as why, so an operator's drift report quotes neither.
    personal_fields = ("reason", "release_reason", "resource_type", "resource_id")

    reason = models.TextField(null=True)
    starts_at = models.DateTimeField("starts")
    ends_at = models.DateTimeField("ends", null=True)
    placed_by = models.TextField(null=True)
    released_at = models.DateTimeField("released", null=True)
    released_by = models.TextField(null=True)
    release_reason = models.TextField(null=True)
    expiry_recorded = models.BooleanField(default=False)

    class Meta(AboutResource.Meta):
        verbose_name = "retention hold"
        indexes = [
            *AboutResource.Meta.indexes,
            models.Index(
                fields=["ends_at"], condition=Q(released_at=None, expiry_recorded=False), name="privacy_hold_standing"
            ),
        ]

    def __str__(self) -> str:
        return f"Hold on {self.subject}"

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.HoldCreated() as placed:
                self.resource_type, self.resource_id = placed.resource_type, placed.resource_id
                self.reason, self.placed_by = placed.reason, event.actor_id
                self.starts_at, self.ends_at = placed.starts_at, placed.ends_at
            case events.HoldReleased(reason=reason):
                self.released_at, self.released_by, self.release_reason = event.occurred_at, event.actor_id, reason
            case events.HoldExpired():
                self.expiry_recorded = True

    def status_at(self, moment: datetime) -> str:
        if self.released_at:
            return "released"
        if self.expiry_recorded or (self.ends_at and self.ends_at <= moment):
            return "expired"
        # One that had started when it was placed counts even on a machine whose clock is behind.
        return "active" if self.starts_at <= max(moment, self.created_at) else "scheduled"

    @property
    def status(self) -> str:
        return self.status_at(timezone.now())

    @property
    def is_standing(self) -> bool:
        return self.status in ("scheduled", "active")

    @staticmethod
    def having_status(status: str) -> Q:
        now = timezone.now()
        standing = Q(released_at=None, expiry_recorded=False) & (Q(ends_at=None) | Q(ends_at__gt=now))
        return {
            "scheduled": standing & Q(starts_at__gt=now),
            "active": standing & Q(starts_at__lte=now),
            "released": Q(released_at__isnull=False),
            "expired": Q(released_at=None) & ~standing,
        }[status]


class Export(AboutResource):
    class Status(models.TextChoices):
        PENDING = "pending"
        COMPLETED = "completed"
        FAILED = "failed"
        EXPIRED = "expired"

    aggregate_type = events.EXPORT
    of_member = Lookup["Export"]("resource_id")
    readers = (access.PLATFORM, access.PRIVACY_OFFICER)

    status = models.TextField(choices=Status, default=Status.PENDING)
    requested_by = models.TextField(null=True)
    byte_size = models.BigIntegerField("size in bytes", null=True)
    expires_at = models.DateTimeField("expires", null=True)
    downloads = models.IntegerField(default=0)

    class Meta(AboutResource.Meta):
        indexes = [
            *AboutResource.Meta.indexes,
            models.Index(fields=["status", "expires_at"], name="privacy_export_status"),
        ]

    def __str__(self) -> str:
        return f"Export of {self.subject}"

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.ExportRequested(resource_type=resource_type, resource_id=resource_id):
                self.resource_type, self.resource_id, self.requested_by = resource_type, resource_id, event.actor_id
            case events.ExportCompleted(byte_size=byte_size, expires_at=expires_at):
                self.status, self.byte_size, self.expires_at = self.Status.COMPLETED, byte_size, expires_at
            case events.ExportFailed():
                self.status = self.Status.FAILED
            case events.ExportDownloaded():
                self.downloads += 1
            case events.ExportExpired():
                self.status, self.expires_at = self.Status.EXPIRED, event.occurred_at

    @property
    def status_now(self) -> str:
        """It expires by the clock, whether or not a worker has removed its file."""
        return self.Status.EXPIRED if self.expires_at and self.expires_at <= timezone.now() else self.status


class Policy(Aggregate):
    """Its id is a name in `retention.policy_subjects`."""

    class Status(models.TextChoices):
        DRAFT = "draft"
        ACTIVE = "active"
        STOPPED = "stopped"

    aggregate_type = events.POLICY
    # Policies are not imported: one from elsewhere would start erasing here.
    is_setting = True
    readers = (access.OPERATOR, access.PRIVACY_OFFICER)

    status = models.TextField(choices=Status, default=Status.DRAFT)
    days = models.IntegerField()
    # A change to an active policy, which goes on with `days` until this is activated.
    draft_days = models.IntegerField(null=True)

    class Meta(Aggregate.Meta):
        verbose_name = "retention policy"
        verbose_name_plural = "retention policies"

    def __str__(self) -> str:
        subject = retention.policy_subjects.get(self.id)
        change = "" if self.draft_days is None else f" (a change to {self.draft_days} is drafted)"
        return f"{subject.label if subject else self.id}: erase after {self.days} day{'s' * (self.days != 1)}{change}"

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.PolicyDrafted(days=days, stays_active=True):
                self.draft_days = None if days == self.days else days
            case events.PolicyDrafted(days=days):
                self.status, self.days, self.draft_days = self.Status.DRAFT, days, None
            case events.PolicyActivated():
                self.status, self.days, self.draft_days = self.Status.ACTIVE, self.previewed_days, None
            case events.PolicyStopped():
                self.status, self.days, self.draft_days = self.Status.STOPPED, self.previewed_days, None

    @property
    def previewed_days(self) -> int:
        """Those that activating it would apply."""
        return self.days if self.draft_days is None else self.draft_days

    @property
    def awaits_activation(self) -> bool:
        return self.status != self.Status.ACTIVE or self.draft_days is not None
