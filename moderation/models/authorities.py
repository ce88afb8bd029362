"""Authorities' orders, and the flaggers whom they have named as trusted."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from ledger import access
from ledger.aggregates import Aggregate, Fact, Lookup
from moderation import events
from moderation.models.targets import AboutTarget


class Order(AboutTarget, Aggregate):
    aggregate_type = events.ORDER
    readers = (access.MODERATOR,)
    personal_fields = ("authority", "reference", "answer")
    on_target = Lookup["Order"]("target_type", "target_id")

    class Kind(models.TextChoices):
        ACT = "act", "Act against content"
        INFORM = "inform", "Give information"

    authority = models.TextField(null=True)
    country = models.TextField()
    reference = models.TextField(null=True)
    kind = models.TextField(choices=Kind)
    category = models.TextField()
    case_id = models.TextField("case")
    due_at = models.DateTimeField("due", null=True)
    answer = models.TextField(null=True)
    completed_at = models.DateTimeField("answered", null=True)
    completed_by = models.TextField("answered by", null=True)

    class Meta(Aggregate.Meta):
        indexes = [models.Index(fields=["due_at", "id"], condition=models.Q(completed_at=None), name="order_open")]

    def __str__(self) -> str:
        return f"Order {self.reference or self.id}"

    @property
    def status(self) -> str:
        return "completed" if self.completed_at else "open"

    @property
    def overdue(self) -> bool:
        """Whether its deadline passed before it was answered."""
        return bool(self.due_at and self.due_at < (self.completed_at or timezone.now()))

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.OrderReceived() | events.OrderAmended() as new:
                for name in new.__struct_fields__:
                    setattr(self, name, getattr(new, name))
            case events.OrderCompleted(answer=answer):
                self.answer, self.completed_at, self.completed_by = answer, event.effective_at, event.actor_id


class TrustedFlagger(Aggregate):
    aggregate_type = events.FLAGGER
    readers = (access.MODERATOR, access.OPERATOR)
    personal_fields = ("name",)
    of_member = Lookup["TrustedFlagger"]("user_id", when=lambda flagger: not flagger.revoked_at)

    name = models.TextField(null=True)
    user_id = models.TextField("member")
    categories = ArrayField(models.TextField(), default=list)
    revoked_at = models.DateTimeField("revoked", null=True)

    def __str__(self) -> str:
        return self.name or super().__str__()

    @property
    def status(self) -> str:
        return "revoked" if self.revoked_at else "active"

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.FlaggerTrusted(user_id=user_id, name=name, categories=categories):
                self.user_id, self.name, self.categories = user_id, name, categories
            case events.FlaggerRevoked():
                self.revoked_at = event.effective_at
