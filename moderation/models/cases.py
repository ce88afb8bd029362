"""What members report, and the cases that moderators work."""

from datetime import datetime, timedelta
from typing import get_args

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils import timezone

from ledger import access
from ledger.aggregates import Aggregate, Fact, Lookup
from moderation import events
from moderation.categories import DANGERS
from moderation.models.targets import AboutTarget

UNDECIDED = Q(resolved_at=None)
# A report that nobody will read again, and that still holds the reporter's words.
SPENT = Q(status__in=["resolved", "muted"], reason__isnull=False)
# Each of these words counts against the reporters.
DISMISSALS = ("dismissed", "dismiss", "rejected", "no_action", "no_violation")
SOURCES = get_args(events.Source)
# How far each cause moves a case up the queue: farther than any wait or any number of reports.
HEAD_STARTS = {cause: timedelta(days=50_000) * 2**rank for rank, cause in enumerate(get_args(events.Urgency))}
# An order with no deadline ranks as if it were due this long after its case's own rank.
UNDATED = timedelta(days=3650)

# An automation reports and decides under this prefix and its id.
AUTOMATION_PREFIX = "system:automation:"


def is_automation(actor_id: str | None) -> bool:
    return bool(actor_id and actor_id.startswith(AUTOMATION_PREFIX))


class Resolution(models.TextChoices):
    """The two that count in a reporter's record. A case can also be closed with a label of the community's own."""

    UPHELD = "upheld"
    DISMISSED = "dismissed"


def verdict(resolution: str | None) -> Resolution | None:
    """What a resolution says of the reports, if it says anything."""
    word = (resolution or "").lower().replace(" ", "_").replace("-", "_")
    return Resolution.DISMISSED if word in DISMISSALS else Resolution.UPHELD if word == Resolution.UPHELD else None


class Report(AboutTarget, Aggregate):
    aggregate_type = events.REPORT
    readers = (access.PLATFORM, access.MODERATOR)
    personal_fields = ("reason", "details")
    in_case = Lookup["Report"]("case_id")
    by_reporter_on = Lookup["Report"]("reporter_id", "target_type", "target_id")

    class Status(models.TextChoices):
        OPEN = "open"
        ASSIGNED = "assigned"
        RESOLVED = "resolved"
        MUTED = "muted"

    status = models.TextField(choices=Status)
    target_version = models.IntegerField()
    target_as_of = models.DateTimeField("target as of", null=True)
    reporter_id = models.TextField("reporter")
    reason = models.TextField(null=True)
    details = models.TextField(null=True)
    source = models.TextField(default="report")
    category = models.TextField(null=True)
    case_id = models.TextField("case", null=True)
    assigned_moderator_user_id = models.TextField("assignee", null=True)
    resolution = models.TextField(null=True)
    resolved_at = models.DateTimeField("resolved", null=True)
    decided_by = models.TextField(null=True)

    class Meta(Aggregate.Meta):
        indexes = [
            models.Index(fields=["case_id", "id"], name="report_case"),
            models.Index(fields=["reporter_id", "id"], name="report_reporter"),
            models.Index(fields=["target_id", "id"], name="report_target"),
            models.Index(fields=["status", "id"], name="report_status"),
            models.Index(fields=["id"], condition=SPENT, name="report_spent"),
        ]

    def __str__(self) -> str:
        return f"Report on {self.target_noun} {self.target_id}"

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.ReportCreated() as new:
                self.target_type, self.target_id, self.target_kind = new.target_type, new.target_id, new.target_kind
                self.target_version, self.case_id = new.target_version, new.case_id
                self.reporter_id, self.reason, self.details = new.reporter_id, new.reason, new.details
                self.source, self.category, self.target_as_of = new.source, new.category, new.target_as_of
                self._held_by(new.assigned_moderator_user_id)
            case events.ReportAssigned() | events.ReportEscalated():
                self._held_by(event.data.assigned_moderator_user_id)
            case events.ReportReleased():
                self._held_by(None)
            case events.ReportResolved(resolution=resolution, resolved_at=resolved_at):
                self.status, self.resolution = self.Status.RESOLVED.value, resolution
                self.resolved_at, self.decided_by = resolved_at, event.actor_id
            case events.ReportReopened() | events.ReportMoved():
                self.case_id = event.data.case_id
                self.resolution = self.resolved_at = self.decided_by = None
                self._held_by(event.data.assigned_moderator_user_id)

    def about(self) -> tuple[str, str]:
        return self.target

    def _held_by(self, moderator_id: str | None) -> None:
        self.assigned_moderator_user_id = moderator_id
        waiting = self.Status.OPEN if self.case_id else self.Status.MUTED
        self.status = (self.Status.ASSIGNED if moderator_id else waiting).value


class Case(AboutTarget, Aggregate):
    """All the open reports on one target. It refers to the content by version, and never copies it."""

    aggregate_type = events.CASE
    readers = (access.MODERATOR,)
    internal_fields = ("head_start",)
    on_target = Lookup["Case"]("target_type", "target_id")

    class Status(models.TextChoices):
        OPEN = "open"
        ASSIGNED = "assigned"
        RESOLVED = "resolved"

    status = models.TextField(choices=Status)
    target_version = models.IntegerField("version reported")
    target_as_of = models.DateTimeField("reported as of", null=True)
    user_id = models.TextField("member", null=True)
    report_count = models.IntegerField("reports", default=0)
    # The opening, less an hour for each point that reports brought, and less its head start. Every case gains a
    # point an hour, so this orders the queue by priority at any time, and can be indexed.
    queued_at = models.DateTimeField("ranks as if opened")
    urgency = ArrayField(models.TextField(), default=list)
    head_start = models.DurationField(default=timedelta)
    # That of an unanswered order to act.
    ordered_category = models.TextField(null=True)
    # The strongest source among its reports, and the gravest category.
    source = models.TextField(default="report")
    category = models.TextField(null=True)
    assigned_moderator_user_id = models.TextField("assignee", null=True)
    # When its moderator took it. Null if a colleague handed it to them, since only a claim expires.
    claimed_at = models.DateTimeField("claimed", null=True)
    escalated = models.BooleanField(default=False)
    merged_into = models.TextField(null=True)
    resolution = models.TextField(null=True)
    resolved_at = models.DateTimeField("resolved", null=True)
    decided_by = models.TextField(null=True)

    class Meta(Aggregate.Meta):
        indexes = [
            models.Index(fields=["queued_at", "id"], condition=UNDECIDED, name="case_queue"),
            models.Index(
                fields=["assigned_moderator_user_id", "queued_at", "id"], condition=UNDECIDED, name="case_assignee"
            ),
            models.Index(fields=["queued_at", "id"], condition=UNDECIDED & Q(escalated=True), name="case_escalated"),
            models.Index(fields=["resolved_at", "id"], condition=Q(resolved_at__isnull=False), name="case_decided"),
            models.Index(fields=["target_id", "id"], name="case_target"),
            models.Index(fields=["user_id", "id"], name="case_member"),
        ]

    def __str__(self) -> str:
        return f"Case on {self.target_noun} {self.target_id}"

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.CaseOpened() as new:
                self.target_type, self.target_id, self.target_kind = new.target_type, new.target_id, new.target_kind
                self.target_version, self.user_id, self.queued_at = new.target_version, new.user_id, event.effective_at
                self.target_as_of = new.target_as_of
                self._held_by(None)
            case events.CaseReattributed(user_id=user_id):
                self.user_id = user_id
            case events.CaseJoined(points=points):
                self.report_count += 1
                if "order" in self.urgency:
                    self.head_start -= timedelta(hours=points)
                else:
                    self.queued_at -= timedelta(hours=points)
                self._note(event.data.source, event.data.category)
            case events.CasePrioritised() as now:
                self._prioritise(now)
            case events.CaseAssigned(assigned_moderator_user_id=moderator_id):
                self._held_by(moderator_id, event.occurred_at if moderator_id == event.actor_id else None)
            case events.CaseReleased():
                self._held_by(None)
            case events.CaseEscalated(assigned_moderator_user_id=moderator_id):
                self.escalated = True
                self._held_by(moderator_id)
            case events.CaseResolved(resolution=resolution):
                self.status, self.resolution = self.Status.RESOLVED.value, resolution
                self.resolved_at, self.decided_by = event.occurred_at, event.actor_id
            case events.CaseReopened(assigned_moderator_user_id=moderator_id):
                self.resolution = self.resolved_at = self.decided_by = None
                self.escalated = self.escalated or event.data.escalated
                self._held_by(moderator_id, event.occurred_at if moderator_id and not self.escalated else None)
            case events.CaseMerged(into_case_id=case_id):
                self.status, self.resolution, self.merged_into = self.Status.RESOLVED.value, "merged", case_id
                self.resolved_at = event.occurred_at

    def priority_at(self, moment: datetime) -> int:
        return ((self.resolved_at or moment) - self._ordinary_rank) // timedelta(hours=1)

    @property
    def _ordinary_rank(self) -> datetime:
        return self.queued_at + self.head_start

    def _prioritise(self, now: events.CasePrioritised) -> None:
        """Orders rank by their deadlines alone."""
        ordinary, self.urgency, self.ordered_category = self._ordinary_rank, now.urgency, now.ordered_category
        if "order" in now.urgency:
            self.queued_at = min(now.due_at or ordinary + UNDATED, ordinary + UNDATED) - HEAD_STARTS["order"]
        else:
            self.queued_at = ordinary - sum((HEAD_STARTS[cause] for cause in now.urgency), timedelta())
        self.head_start = ordinary - self.queued_at

    def _note(self, source: str, category: str | None) -> None:
        self.source = max(self.source, source, key=SOURCES.index)
        if self.category is None or (category in DANGERS and self.category not in DANGERS):
            self.category = category

    def _held_by(self, moderator_id: str | None, claimed_at: datetime | None = None) -> None:
        self.assigned_moderator_user_id, self.claimed_at = moderator_id, claimed_at
        self.status = (self.Status.ASSIGNED if moderator_id else self.Status.OPEN).value


class Note(Aggregate):
    """For moderators only. The platform never reads one."""

    aggregate_type = events.NOTE
    readers = (access.MODERATOR,)
    personal_fields = ("text",)

    case_id = models.TextField("case")
    user_id = models.TextField("about", null=True)
    written_by = models.TextField(null=True)
    text = models.TextField(null=True)

    class Meta(Aggregate.Meta):
        indexes = [models.Index(fields=["case_id", "id"], name="note_case")]

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.NoteAdded(case_id=case_id, user_id=user_id, text=text):
                self.case_id, self.user_id, self.text, self.written_by = case_id, user_id, text, event.actor_id


class Reading(Aggregate):
    """One look at private content."""

    aggregate_type = events.READING
    readers = (access.MODERATOR,)

    case_id = models.TextField("case", null=True)
    appeal_id = models.TextField("appeal", null=True)
    read_by = models.TextField(null=True)
    shown = models.JSONField()

    class Meta(Aggregate.Meta):
        indexes = [models.Index(fields=["case_id", "id"], name="reading_case")]

    def apply(self, event: Fact) -> None:
        self.case_id, self.appeal_id = event.data.case_id, event.data.appeal_id
        self.shown, self.read_by = event.data.shown, event.actor_id


class Reporter(Aggregate):
    """A member who is or was muted as a reporter. Its id is the member's."""

    aggregate_type = events.REPORTER
    readers = (access.MODERATOR,)
    personal_fields = ("reason",)

    # It stays set when a mute runs out, so ask `is_muted`.
    muted = models.BooleanField(default=False)
    reason = models.TextField(null=True)
    valid_to = models.DateTimeField("until", null=True)
    moderation_action_id = models.TextField("decision", null=True)

    @property
    def is_muted(self) -> bool:
        return self.muted and not (self.valid_to and self.valid_to <= timezone.now())

    def __str__(self) -> str:
        return f"Muting of member {self.id}"

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.ReporterMuted() as new:
                self.muted, self.reason = True, new.reason
                self.valid_to, self.moderation_action_id = new.valid_to, new.moderation_action_id
            case events.ReporterUnmuted():
                self.muted, self.reason, self.valid_to = False, None, None
