"""A witness is an aggregate. How it answers is not: an event for each cosignature would keep the log growing."""

from functools import cached_property

from django.db import models
from django.utils import timezone

from ledger import access
from ledger.aggregates import Aggregate, Fact
from ledger.delivery.witnesses import events


class Witness(Aggregate):
    """Its id is derived from its key."""

    aggregate_type = events.WITNESS
    readers = (access.OPERATOR,)
    is_setting = True

    url = models.TextField("URL")
    key = models.TextField()
    removed = models.BooleanField(default=False)

    class Meta(Aggregate.Meta):
        verbose_name_plural = "witnesses"

    def __str__(self) -> str:
        return self.name

    @property
    def name(self) -> str:
        return self.key.partition("+")[0]

    @cached_property
    def contact(self) -> "Contact | None":
        return Contact.objects.filter(id=self.id).first()

    @property
    def status(self) -> str:
        return self.contact.status if self.contact else "removed"

    def apply(self, event: Fact) -> None:
        self.removed = isinstance(event.data, events.WitnessRemoved)
        if not self.removed:
            self.url, self.key = event.data.url, event.data.key


class Contact(models.Model):
    """Where we stand with a witness that is not removed. It has the witness's id."""

    personal_fields = ("signing_key",)

    id = models.TextField(primary_key=True)
    name = models.TextField()
    # The last of our keys that it accepted, and that key's secret half, encrypted. After a rotation it is what
    # keeps the witness listening, until its operator has entered the new key.
    verifier_key = models.TextField()
    signing_key = models.TextField()
    # Of its latest cosignature. The time is the witness's own.
    size = models.BigIntegerField(null=True)
    cosigned_at = models.DateTimeField(null=True)
    asked_at = models.DateTimeField(null=True)
    # It is not asked before this: somebody is asking it now, or it has failed.
    rests_until = models.DateTimeField(default=timezone.now)
    failures = models.IntegerField(default=0)
    # Why the last request failed.
    error = models.TextField(default="")
    # How it contradicted the log. Only a cosignature clears this, so a witness that goes down keeps its alarm.
    alarm = models.TextField(default="")

    @property
    def status(self) -> str:
        if self.alarm or self.error:
            return "alarm" if self.alarm else "failing"
        return "waiting" if self.size is None else "cosigning"


class Cosignature(models.Model):
    """Kept while its checkpoint is some witness's latest, so that one note can carry the signatures of all."""

    contact = models.ForeignKey(Contact, models.CASCADE, related_name="cosignatures")
    size = models.BigIntegerField()
    note = models.TextField()
    signature = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["contact", "size"], name="one_cosignature_a_size")]
