from typing import Any

import msgspec
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q

from ledger import access, registry
from ledger.aggregates import Aggregate, Fact, Lookup
from ledger.formats import canonical
from moderation.automation import events
from moderation.models.cases import AUTOMATION_PREFIX


def with_floats(value: Any) -> Any:
    """Requests and stored events give fractions as `Decimal`s, which a payload or a JSON column does not take."""
    return msgspec.json.decode(canonical.encode(value))


class Automation(Aggregate):
    aggregate_type = events.AUTOMATION
    readers = (access.MODERATOR,)
    personal_fields = ("name", "when", "then")
    is_setting = True
    running = Lookup["Automation"]("aggregate_type", when=lambda one: one.is_running)

    class Status(models.TextChoices):
        DRAFT = "draft"
        WATCHING = "watching"
        LIVE = "live"
        BRAKED = "braked"
        RETIRED = "retired"

    name = models.TextField(null=True)
    status = models.TextField(choices=Status)
    on = ArrayField(models.TextField(), default=list)
    when = models.JSONField(null=True)
    then = models.JSONField(null=True)
    daily_cap = models.IntegerField()
    brake_percent = models.IntegerField()
    # The version that last changed what it says. Starting and stopping it make versions too.
    definition_version = models.IntegerField(default=0)
    # When it was last rewritten or started. It judges nothing that was recorded before.
    since = models.DateTimeField(null=True)
    braked_for = models.TextField(null=True)

    def __str__(self) -> str:
        return self.name or super().__str__()

    @property
    def actor_id(self) -> str:
        return f"{AUTOMATION_PREFIX}{self.id}"

    @property
    def is_running(self) -> bool:
        return self.status in ("watching", "live")

    @property
    def condition(self) -> dict[str, Any]:
        """One that cannot be read matches nothing."""
        return self.when or {"any": []}

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.AutomationSaved() as new:
                before = (set(self.on), self.when, self.then)
                for name in new.__struct_fields__:
                    setattr(self, name, getattr(new, name))
                self.when, self.definition_version = with_floats(new.when), event.version
                # A new name, cap or brake neither interrupts nor revives it.
                if not (self.when and before == (set(self.on), self.when, self.then)):
                    self.status = "watching" if self.is_running else "draft"
                    self.since, self.braked_for = event.created_at, None
            case events.AutomationStarted(status=status):
                self.status, self.since, self.braked_for = status, event.created_at, None
            case events.AutomationBraked(cause=cause):
                self.status, self.braked_for = "braked", cause
            case events.AutomationRetired():
                self.status, self.braked_for = "retired", None


class Match(Aggregate):
    aggregate_type = events.MATCH
    readers = (access.MODERATOR,)
    internal_fields = ("slot", "conditions", "position")
    of_event = Lookup["Match"]("automation_id", "event_id")
    in_slot = Lookup["Match"]("automation_id", "slot")
    acted_on = Lookup["Match"]("automation_id", "target_type", "target_id", when=lambda match: match.slot)
    acts_of = Lookup["Match"]("automation_id", when=lambda match: match.slot)

    automation_id = models.TextField("automation")
    automation_version = models.IntegerField()
    event_id = models.TextField("event")
    position = models.BigIntegerField()
    happened_at = models.DateTimeField("happened")
    target_type = models.TextField()
    target_id = models.TextField("target")
    target_version = models.IntegerField()
    user_id = models.TextField("member", null=True)
    conditions = ArrayField(models.IntegerField(), default=list)
    outcome = models.TextField()
    decision_ids = ArrayField(models.TextField(), default=list)
    report_id = models.TextField("report", null=True)
    slot = models.TextField(null=True)

    class Meta(Aggregate.Meta):
        verbose_name_plural = "matches"
        indexes = [
            models.Index(fields=["automation_id", "position"], name="match_position"),
            models.Index(fields=["automation_id", "created_at"], condition=Q(outcome="acted"), name="match_acted"),
            models.Index(fields=["target_id"], name="match_target"),
            GinIndex(fields=["decision_ids"], name="match_decisions"),
        ]

    def __str__(self) -> str:
        return f"Match on {registry.noun(self.target_type)} {self.target_id}"

    def apply(self, event: Fact) -> None:
        for name in event.data.__struct_fields__:
            setattr(self, name, getattr(event.data, name))


class Score(Aggregate):
    aggregate_type = events.SCORE
    readers = (access.MODERATOR,)

    target_type = models.TextField()
    target_id = models.TextField("target")
    name = models.TextField()
    value = models.FloatField()
    scored_by = models.TextField(null=True)

    class Meta(Aggregate.Meta):
        indexes = [models.Index(fields=["target_id", "id"], name="score_target")]

    def apply(self, event: Fact) -> None:
        new = event.data
        self.target_type, self.target_id, self.name, self.value = new.target_type, new.target_id, new.name, new.value
        self.scored_by = event.actor_id


class Entry(models.Model):
    """What one event adds to a count. With its position and time, any count can be had as it stood at any event."""

    personal_fields = ("digest",)

    position = models.BigIntegerField(primary_key=True)
    kind = models.TextField()
    at = models.DateTimeField()
    member_id = models.TextField(null=True)
    # The stream of the content or member that it is about.
    target = models.BinaryField(null=True)
    # The id of a case, of a decision or of the account merged into, or a score's name.
    reference = models.TextField(null=True)
    value = models.FloatField(null=True)
    # A keyed hash of the text. Erasure empties it.
    digest = models.BinaryField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["member_id", "kind", "at"], name="entry_member"),
            models.Index(fields=["target"], name="entry_target"),
            models.Index(fields=["digest", "at"], condition=Q(digest__isnull=False), name="entry_digest"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} at {self.position}"


class Comparison(models.Model):
    """While a rehearsal runs: one target that moderators decided on, and whether any of its events matched."""

    pk = models.CompositePrimaryKey("job_id", "target")
    job_id = models.UUIDField()
    target = models.BinaryField()
    upheld = models.BooleanField()
    matched = models.BooleanField()
    matched_by_other = models.BooleanField()
    # The target's type, id and version.
    example = models.JSONField()

    def __str__(self) -> str:
        return f"Comparison in job {self.job_id}"
