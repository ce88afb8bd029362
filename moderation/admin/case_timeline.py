"""A case's one timeline: its reports, steps, notes and decisions, and what happened to the target meanwhile."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db.models import Count, Max

from ledger import entities, reading, registry
from ledger.admin import timeline
from ledger.admin.diffs import Change
from ledger.admin.links import url_of
from ledger.admin.names import names_of
from ledger.formats import limits, times
from moderation import events
from moderation.content.events import Moderated
from moderation.models import Action, Appeal, Case, Note, Reading, Report, Resolution, Suspension

STEPS_SHOWN = 40
EDITS_SHOWN = 10
DONE = {
    "hide": "hid the {}",
    "restore": "restored the {}",
    "lock": "locked the {}",
    "unlock": "unlocked the {}",
    "warn": "warned the member",
    "mute": "muted the member as a reporter",
    "unsuspend": "unsuspended the member",
}
RELEASED = {
    None: "released the case",
    "expired": "The claim expired",
    "departed": "Its moderator no longer works cases, so it was released",
}


@dataclass
class Moment:
    when: datetime
    who: str | None
    says: str
    # A Material Symbols name.
    icon: str
    whom: str | None = None
    text: str | None = None
    url: str | None = None
    report: Report | None = None
    changes: list[Change] = field(default_factory=list)


def of(case: Case, decisions: Sequence[Action | Suspension], reader: Any) -> list[Moment]:
    """The latest first."""
    moments = [*_steps(case), *_decisions(case, decisions), *_appeals(case, decisions)]
    if reader.has_perm(registry.read_permission(events.NOTE)):
        merged = Case.objects.filter(target_id=case.target_id, merged_into=case.id)
        notes = Note.objects.filter(case_id__in=[case.id, *merged.values_list("id", flat=True)]).order_by("-id")[
            :STEPS_SHOWN
        ]
        moments += [
            Moment(note.created_at, note.written_by, "noted", "sticky_note_2", text=note.text) for note in notes
        ]
    looks = Reading.objects.filter(case_id=case.id).values_list("read_by").annotate(Count("id"), Max("created_at"))
    for who, count, latest in looks[:STEPS_SHOWN]:
        says = "read the private content" + (f" {count} times, last" if count > 1 else "")
        moments.append(Moment(latest, who, says, "visibility"))
    names = names_of((person for moment in moments for person in (moment.who, moment.whom)), reader)
    for moment in moments:
        moment.who, moment.whom = names.get(moment.who or ""), names.get(moment.whom or "")
    return sorted([*moments, *_edits(case, reader)], key=lambda moment: moment.when)[::-1]


def since(aggregate_type: str, aggregate_id: str, version: int, reader: Any) -> list[timeline.Entry]:
    """The latest of what happened to an entity after a version."""
    first = max(version, entities.head(aggregate_type, aggregate_id).version - EDITS_SHOWN) + 1
    return timeline.described(
        [each.stored for each in reading.history(aggregate_type, aggregate_id, first=first)], reader
    )


def _steps(case: Case) -> Iterator[Moment]:
    steps = [
        each.fact() for each in reading.history(events.CASE, case.id, first=max(1, case.version - STEPS_SHOWN + 1))
    ]
    reports = Report.objects.in_bulk(
        [step.data.report_id for step in steps if isinstance(step.data, events.CaseJoined)]
    )
    for step in steps:
        when, who = times.effective(step.occurred_at, step.created_at), step.actor_id
        match step.data:
            case events.CaseJoined(report_id=report_id) if report := reports.get(report_id):
                says = "reported it" if report.created_at == when else "had their report added"
                yield Moment(when, who, says, "flag", text=report.details, report=report)
            case events.CaseAssigned(assigned_moderator_user_id=holder) if holder != who:
                yield Moment(when, who, "handed the case to", "person", whom=holder)
            case events.CaseAssigned(taken_from=previous):
                yield Moment(when, who, "took the case over from" if previous else "took the case", "person", previous)
            case events.CaseReattributed(user_id=owner):
                yield Moment(when, None, f"It now belongs to{'' if owner else ' nobody'}", "person", whom=owner)
            case events.CaseReleased(cause=cause):
                yield Moment(when, None if cause else who, RELEASED[cause], "undo")
            case events.CaseReopened(appeal_id=appeal_id):
                yield Moment(when, who, f"reopened the case{' on appeal' if appeal_id else ''}", "undo")
            case events.CaseEscalated(assigned_moderator_user_id=holder):
                yield Moment(when, who, f"escalated the case{' to' if holder else ''}", "arrow_upward", holder)
            case events.CaseResolved(resolution=resolution):
                what = f"the report{'' if case.report_count == 1 else 's'}" if case.report_count else "the case"
                says = f"{resolution} {what}" if resolution in Resolution.values else f"closed {what} as “{resolution}”"
                yield Moment(when, who, says, "check")


def _decisions(case: Case, decisions: Sequence[Action | Suspension]) -> Iterator[Moment]:
    on_target = Action.objects.filter(target_type=case.target_type, target_id=case.target_id).exclude(case_id=case.id)
    for one in (*decisions, *on_target.order_by("-id")[:EDITS_SHOWN]):
        if isinstance(one, Action):
            says, undone = (
                DONE[one.action].format(one.object_noun),
                f"The {one.action} action was reversed",
            )
            undone_at, why = one.reversed_at, one.reversal_reason
        else:
            says, undone = "suspended the member", "The suspension was revoked"
            undone_at, why = one.revoked_at, one.revocation_reason
        # The measures that closed the case share one reason, which its outcome shows.
        text = None if one.case_id == case.id and one.created_at == case.resolved_at else one.reason
        says = f"Decided elsewhere: {says}" if one.external_id else says
        yield Moment(one.created_at, one.decided_by, says, "gavel", text=text, url=url_of(one))
        if undone_at:
            yield Moment(undone_at, None, undone, "undo", text=why, url=url_of(one))


def _appeals(case: Case, decisions: Sequence[Action | Suspension]) -> Iterator[Moment]:
    reports = Report.objects.filter(case_id=case.id).values("id")
    appeals = list(Appeal.objects.filter(decision_id__in=[decision.id for decision in decisions])[:EDITS_SHOWN])
    appeals += Appeal.objects.filter(decision_id__in=reports)[:EDITS_SHOWN]
    for appeal in appeals:
        url = url_of(appeal)
        yield Moment(appeal.created_at, appeal.appellant_id, "appealed", "balance", text=appeal.statement, url=url)
        if appeal.decided_at:
            yield Moment(appeal.decided_at, appeal.decided_by, f"{appeal.status} the decision", "balance", url=url)


def _edits(case: Case, reader: Any) -> Iterator[Moment]:
    head = entities.head(case.target_type, case.target_id)
    first = max(case.target_version, head.version - min(EDITS_SHOWN, limits.READ_BYTES // (head.largest + 1))) + 1
    for entry in timeline.with_changes(head, first, head.version, reader) if first <= head.version else ():
        kind = registry.event_types.get(entry.event.event_type)
        if not (kind and issubclass(kind.payload, Moderated)):
            reworded = [change for change in entry.changes if change.diff]
            yield Moment(entry.event.occurred_at, entry.who, entry.says, "edit", changes=reworded)
