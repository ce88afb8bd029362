from django.db import models
from django.db.models import Q
from django.utils import timezone

from ledger.formats.ids import new_id


class Job(models.Model):
    """Long work, done in short batches. `params`, `cursor`, `result` and `error` never hold personal text."""

    class Status(models.TextChoices):
        PENDING = "pending"
        RUNNING = "running"
        COMPLETED = "completed"
        FAILED = "failed"
        CANCELLED = "cancelled"

    OPEN = (Status.PENDING, Status.RUNNING)

    id = models.UUIDField(primary_key=True, default=new_id)
    kind = models.TextField()
    status = models.TextField(choices=Status, default=Status.PENDING)
    params = models.JSONField(default=dict)
    # The `ledger.runtime.context` of whoever started it.
    context = models.JSONField(default=dict)
    cursor = models.JSONField(default=dict)
    done = models.BigIntegerField(default=0)
    total = models.BigIntegerField(null=True)
    result = models.JSONField(default=dict)
    error = models.TextField(default="")
    # Claims since its last finished batch.
    attempts = models.IntegerField(default=0)
    lease = models.UUIDField(null=True)
    # Until then it is leased, or is waiting to be tried again.
    due_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "ledger_jobs"
        indexes = [
            models.Index(fields=["kind", "-id"], name="ledger_jobs_kind"),
            models.Index(fields=["id"], name="ledger_jobs_open", condition=Q(status__in=["pending", "running"])),
        ]

    def __str__(self) -> str:
        return f"{self.kind.replace('_', ' ').capitalize()} job"

    @property
    def is_open(self) -> bool:
        return self.status in self.OPEN

    @property
    def is_waiting(self) -> bool:
        """Whether an attempt went wrong, and the next has yet to begin."""
        return self.is_open and bool(self.error) and not self.lease

    @property
    def seconds_to_wait(self) -> int:
        return max(0, round((self.due_at - timezone.now()).total_seconds())) if self.is_waiting and self.due_at else 0

    @property
    def percent(self) -> int:
        if self.status == self.Status.COMPLETED:
            return 100
        return min(99, 100 * self.done // self.total) if self.total else 0

    @property
    def requested_by(self) -> str:
        return self.context.get("actor_id") or self.context.get("recorded_by", "")


class Range(models.Model):
    """A piece of a job that any process can do. It goes once its result is merged into the job's."""

    job_id = models.UUIDField()
    number = models.IntegerField()
    stage = models.TextField()
    # It waits for all ranges of a lower phase.
    phase = models.SmallIntegerField()
    # Its bounds, and how far it has come.
    cursor = models.JSONField()
    done = models.BigIntegerField(default=0)
    result = models.JSONField(default=dict)
    # Whether it may still be taken ahead of its turn.
    offered = models.BooleanField(default=True)
    finished = models.BooleanField(default=False)

    class Meta:
        db_table = "ledger_job_ranges"
        constraints = [models.UniqueConstraint(fields=["job_id", "number"], name="ledger_job_range")]

    def __str__(self) -> str:
        return f"Range {self.number} of job {self.job_id}"


class Bookmark(models.Model):
    """Where one job of a kind left off, for the next. It outlives the jobs' rows."""

    kind = models.TextField(primary_key=True)
    place = models.JSONField()

    class Meta:
        db_table = "ledger_job_bookmarks"

    def __str__(self) -> str:
        return f"Bookmark of {self.kind}"
