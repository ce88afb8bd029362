from django.db import models
from django.db.models import Q

from ledger.aggregates import Aggregate, Fact, Lookup
from ledger.notifications import events


class Notification(Aggregate):
    """Ids only. Once withdrawn or erased it is `gone`, and its row names nobody."""

    aggregate_type = events.NOTIFICATION
    personal_fields = ("target_id",)
    by_parent = Lookup["Notification"]("parent_id")

    class Status(models.TextChoices):
        UNREAD = "unread"
        READ = "read"
        WITHHELD = "withheld"
        GONE = "gone"

    SHOWN = (Status.UNREAD, Status.READ)

    status = models.TextField(choices=Status.choices, default=Status.GONE)
    recipient_id = models.TextField("recipient", null=True)
    kind = models.TextField(null=True)
    target_type = models.TextField(null=True)
    target_id = models.TextField("target", null=True)
    parent_id = models.TextField("part of", null=True)
    actor_id = models.TextField("from", null=True)
    read_at = models.DateTimeField(null=True)

    class Meta(Aggregate.Meta):
        indexes = [
            models.Index(fields=["recipient_id", "-created_at", "-id"], name="notification_recipient"),
            models.Index(
                fields=["recipient_id", "-created_at", "-id"], condition=Q(status="unread"), name="notification_unread"
            ),
        ]

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.Notified() as sent if sent.target_id is not None:
                self.status, self.recipient_id, self.kind = self.Status.UNREAD.value, sent.recipient_id, sent.kind
                self.target_type, self.target_id, self.parent_id = sent.target_type, sent.target_id, sent.parent_id
                self.actor_id = event.actor_id
            case events.NotificationRead() if self.status == self.Status.UNREAD:
                self.status, self.read_at = self.Status.READ.value, event.occurred_at
            case events.NotificationWithheld() if self.status in self.SHOWN:
                self.status = self.Status.WITHHELD.value
            case events.NotificationRestored() if self.status == self.Status.WITHHELD:
                self.status = self.Status.READ.value if self.read_at else self.Status.UNREAD.value
            case events.NotificationWithdrawn():
                self.status = self.Status.GONE.value
                self.recipient_id = self.kind = self.target_type = self.target_id = None
                self.parent_id = self.actor_id = self.read_at = None
