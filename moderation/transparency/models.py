from django.contrib.postgres.fields import ArrayField
from django.db import models

from ledger import access
from ledger.aggregates import Aggregate, Fact
from moderation.transparency import events


class Database(Aggregate):
    """The setting. There is one."""

    aggregate_type = events.DATABASE
    readers = (access.OPERATOR,)
    is_setting = True
    ID = "eu"

    url = models.TextField("address")
    # Decisions from then on are sent. Null while it is stopped.
    sending_since = models.DateTimeField(null=True)

    class Meta(Aggregate.Meta):
        verbose_name = "Transparency Database setting"

    def __str__(self) -> str:
        return "The Transparency Database"

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.SubmittingStarted(url=url):
                self.url, self.sending_since = url, self.sending_since or event.created_at
            case events.SubmittingStopped():
                self.sending_since = None


class Link(models.Model):
    """One row: the setting's secrets, and why its latest request failed."""

    encrypted_token = models.TextField()
    # Keys each `puid`. It outlives the token, so that a statement keeps its `puid` for good.
    encrypted_salt = models.TextField()
    trouble = models.TextField(default="")


class Submission(Aggregate):
    """What became of one statement at the database. Its id is the decision's."""

    aggregate_type = events.SUBMISSION
    readers = (access.OPERATOR,)
    personal_fields = ("cause",)
    # Another ledger must not send this one's.
    is_setting = True

    class Status(models.TextChoices):
        ACCEPTED = "accepted"
        REFUSED = "refused"
        RETRYING = "retrying"
        ABANDONED = "abandoned"

    status = models.TextField(choices=Status)
    puid = models.TextField()
    cause = models.TextField(null=True)

    class Meta(Aggregate.Meta):
        indexes = [models.Index(fields=["status", "id"], name="submission_status")]

    def __str__(self) -> str:
        return f"Statement {self.puid}"

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.SubmissionAccepted(puid=puid):
                self.status, self.puid, self.cause = self.Status.ACCEPTED.value, puid, None
            case events.SubmissionRefused(puid=puid, cause=cause):
                self.status, self.puid, self.cause = self.Status.REFUSED.value, puid, cause
            case events.SubmissionRetried():
                self.status = self.Status.RETRYING.value
            case events.SubmissionAbandoned():
                self.status = self.Status.ABANDONED.value


class YearlyReport(Aggregate):
    """Its id is the year."""

    aggregate_type = events.YEARLY_REPORT
    readers = (access.MODERATOR, access.OPERATOR)
    personal_fields = ("texts",)
    # Its checkpoints are this ledger's.
    is_setting = True

    texts = models.JSONField(null=True)
    # Of the checkpoints at which it was made, oldest first.
    tree_sizes = ArrayField(models.BigIntegerField(), default=list)

    def __str__(self) -> str:
        return f"Transparency report {self.id}"

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.YearlyReportWritten(texts=texts):
                self.texts = texts
            case events.YearlyReportMade(tree_size=tree_size):
                self.tree_sizes = sorted({*self.tree_sizes, tree_size})
