"""What the peers store, and a ModLedger aggregate of the same shape as pyeventsourcing's."""

import pghistory
from auditlog.registry import auditlog
from django.db import models

from ledger.aggregates import Aggregate
from ledger.payloads import Payload
from ledger.registry import event


class PlainPost(models.Model):
    thread_id = models.TextField()
    author_user_id = models.TextField()
    body = models.TextField()

    class Meta:
        abstract = True


class AuditedPost(PlainPost):
    pass


auditlog.register(AuditedPost)


@pghistory.track()
class TrackedPost(PlainPost):
    pass


class BareEvent(models.Model):
    aggregate_id = models.TextField()
    payload = models.BinaryField()


@event("note.written", on="note", says="wrote the note", first=None, platform=True)
class NoteWritten(Payload):
    text: str
    number: int


class Note(Aggregate):
    aggregate_type = "note"

    text = models.TextField(default="")
    total = models.BigIntegerField(default=0)

    def apply(self, event):
        self.text = event.data.text
        self.total += event.data.number
