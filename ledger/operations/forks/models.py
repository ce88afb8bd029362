from django.db import models
from django.db.models import Q

from ledger.formats.ids import MAIN, new_id


class Fork(models.Model):
    """Where a fork left main. Like a chain head, it is not state. A wiped fork keeps its row and frees its name."""

    class Status(models.TextChoices):
        OPEN = "open"
        WIPING = "wiping"
        WIPED = "wiped"

    id = models.UUIDField(primary_key=True, default=new_id)
    name = models.TextField()
    status = models.TextField(choices=Status, default=Status.OPEN)
    # How many of main's events it reads.
    size = models.BigIntegerField()
    left_main_at = models.DateTimeField()
    report = models.JSONField()
    created_by = models.TextField()
    created_at = models.DateTimeField("created")

    class Meta:
        db_table = "ledger_forks"
        constraints = [
            models.UniqueConstraint(fields=["name"], condition=~Q(status="wiped"), name="ledger_fork_name"),
            models.CheckConstraint(condition=~Q(name=MAIN), name="ledger_fork_is_not_main"),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def position(self) -> int | None:
        """The last of main's positions that it reads."""
        return self.size - 1 if self.size else None
