"""Reports, cases, actions, suspensions and appeals.

A reason is the personal data of the member it concerns. If they were erased, the step is recorded without it.
"""

from datetime import datetime
from typing import Annotated, Literal

from ledger.payloads import Id, OptionalId, Payload, Personal
from ledger.registry import event

REPORT = "report"
CASE = "moderation.case"
NOTE = "moderation.note"
READING = "moderation.reading"
REPORTER = "moderation.reporter"
RULE = "moderation.rule"
ORDER = "moderation.order"
FLAGGER = "moderation.flagger"
ACTION = "moderation_action"
BATCH = "moderation.batch"
SUSPENSION = "suspension"
APPEAL = "appeal"

ReportersText = Annotated[str | None, Personal("reporter_id")]
AppellantsText = Annotated[str | None, Personal("appellant_id")]
AboutMember = Annotated[str | None, Personal("user_id")]
OwnText = Annotated[str | None, Personal()]
# An item's `kind`. Null for any other target.
TargetKind = str | None
# For a report that came late: of its target's version, only what took effect by this time was reported.
AsOf = datetime | None
# One of `categories.CATEGORIES`.
Category = str | None
# What brought it to moderators, the weakest first.
Source = Literal["report", "notice", "trusted_flagger", "order"]
OrderKind = Literal["act", "inform"]
Urgency = Literal["danger", "trusted_flagger", "order"]


class ReportStep(Payload):
    report_id: Id
    target_type: Id
    target_id: Id
    # None for a muted reporter's report.
    case_id: OptionalId


@event("report.created", on=REPORT, says="filed the report", first=True)
class ReportCreated(ReportStep):
    """A member reported some content, or another member."""

    reporter_id: Id
    target_version: int
    reason: ReportersText
    details: ReportersText = None
    # Who already holds the case that it joins.
    assigned_moderator_user_id: OptionalId = None
    target_kind: TargetKind = None
    source: Source = "report"
    category: Category = None
    target_as_of: AsOf = None


@event("report.duplicate_blocked", on=REPORT, says="reported the same thing again")
class ReportDuplicateBlocked(ReportStep):
    """The reporter already had an open report on the target."""

    existing_report_id: Id


@event("report.assigned", on=REPORT, says="assigned the report")
class ReportAssigned(ReportStep):
    """A moderator got the report's case. Each of its reports has this event, and `leads` is true on one of them."""

    assigned_moderator_user_id: Id
    leads: bool = True


@event("report.escalated", on=REPORT, says="escalated the report")
class ReportEscalated(ReportStep):
    """The report's case needs a second opinion. Each of its reports has this event, and `leads` is true on one."""

    assigned_moderator_user_id: OptionalId
    leads: bool = True


@event("report.released", on=REPORT, says="released the report")
class ReportReleased(ReportStep):
    """The moderator named gave the report's case back to the queue."""

    assigned_moderator_user_id: Id


@event("report.resolved", on=REPORT, says="resolved the report")
class ReportResolved(ReportStep):
    """The report was upheld, dismissed, or closed with another label."""

    resolution: Id
    resolved_at: datetime


@event("report.reopened", on=REPORT, says="reopened the report")
class ReportReopened(ReportStep):
    """The report's case is open again, after an appeal or because the bulk action that closed it was reversed."""

    appeal_id: OptionalId
    assigned_moderator_user_id: OptionalId = None


@event("report.moved", on=REPORT, says="moved the report")
class ReportMoved(ReportStep):
    """An earlier case on the same target was reopened, and this open report joined it."""

    assigned_moderator_user_id: OptionalId


@event("moderation.case_opened", on=CASE, says="opened the case", first=True)
class CaseOpened(Payload):
    """A target with no open case was reported."""

    target_type: Id
    target_id: Id
    target_version: int
    # The member reported, or the content's author.
    user_id: OptionalId
    target_kind: TargetKind = None
    target_as_of: AsOf = None


@event("moderation.case_reattributed", on=CASE, says="moved the case to the new owner's record")
class CaseReattributed(Payload):
    """The target changed owner while the case was open."""

    user_id: OptionalId


@event("moderation.private_content_read", on=READING, says="read private content", first=True)
class PrivateContentRead(Payload):
    """Somebody was shown the private target of a case or an appeal, or private messages beside it."""

    case_id: OptionalId
    appeal_id: OptionalId
    # The ids of all that they were shown, by type.
    shown: dict[str, list[str]]


@event("moderation.case_joined", on=CASE, says="added a report")
class CaseJoined(Payload):
    """A report joined the case, and raised its priority by some points."""

    report_id: Id
    points: int
    source: Source = "report"
    category: Category = None


@event("moderation.case_prioritised", on=CASE, says="changed the case's urgency")
class CasePrioritised(Payload):
    """Why the case now stands ahead of ordinary ones. The list is empty if it no longer does."""

    urgency: list[Urgency]
    # Of the unanswered orders: the earliest deadline, and the category of one that calls for action.
    due_at: datetime | None = None
    ordered_category: Category = None


@event("moderation.case_assigned", on=CASE, says="assigned the case")
class CaseAssigned(Payload):
    """A moderator got the case, from the queue or by a takeover."""

    assigned_moderator_user_id: Id
    taken_from: OptionalId = None


@event("moderation.case_released", on=CASE, says="released the case")
class CaseReleased(Payload):
    """The case went back to the queue. Unless its moderator gave it back, `cause` says why."""

    cause: Literal["expired", "departed"] | None = None


@event("moderation.case_escalated", on=CASE, says="escalated the case")
class CaseEscalated(Payload):
    """The case needs a second opinion, from one moderator or from any."""

    assigned_moderator_user_id: OptionalId


@event("moderation.case_resolved", on=CASE, says="decided the case")
class CaseResolved(Payload):
    """One decision closed all of the case's reports."""

    resolution: Id
    decision_ids: list[str]
    automated: bool = False


@event("moderation.case_reopened", on=CASE, says="reopened the case")
class CaseReopened(Payload):
    """The decision was undone. The case keeps its notes, its age and its priority."""

    assigned_moderator_user_id: OptionalId
    appeal_id: OptionalId
    # Whether it takes over the escalation of a case that is merged into it.
    escalated: bool = False


@event("moderation.case_merged", on=CASE, says="merged the case")
class CaseMerged(Payload):
    """An earlier case on the same target was reopened, and took over this one's reports."""

    into_case_id: Id


@event("moderation.note_added", on=NOTE, says="wrote a note", first=True)
class NoteAdded(Payload):
    """A moderator wrote an internal note on a case."""

    case_id: Id
    user_id: OptionalId
    text: AboutMember


@event("moderation.reporter_muted", on=REPORTER, says="muted the reporter", first=None)
class ReporterMuted(Payload):
    """The member's reports are kept from now on, but open no case unless somebody is in danger."""

    user_id: Id
    reason: AboutMember = None
    valid_to: datetime | None = None
    # The decision that has its statement of reasons. A mute of 0.1.0 has none.
    moderation_action_id: OptionalId = None


@event("moderation.reporter_unmuted", on=REPORTER, says="unmuted the reporter")
class ReporterUnmuted(Payload):
    """The member's new reports open cases again."""

    user_id: Id


@event("moderation.flagger_trusted", on=FLAGGER, says="named a trusted flagger", first=True)
class FlaggerTrusted(Payload):
    """A member's reports go first from now on: those in these categories, or all if none is listed."""

    user_id: Id
    name: AboutMember
    categories: list[str]


@event("moderation.flagger_revoked", on=FLAGGER, says="revoked the trusted flagger")
class FlaggerRevoked(Payload):
    """The member's new reports are ordinary ones again."""


@event("moderation.order_received", on=ORDER, says="recorded the order", first=True)
class OrderReceived(Payload):
    """An authority ordered action against some content, or information about a member.

    Its text is the order's own, so that the record of it outlives the member's erasure.
    """

    authority: OwnText
    reference: OwnText
    country: Id
    kind: OrderKind
    category: Id
    target_type: Id
    target_id: Id
    target_kind: TargetKind
    case_id: Id
    due_at: datetime | None


@event("moderation.order_amended", on=ORDER, says="corrected the order")
class OrderAmended(Payload):
    """Its deadline or its category changed."""

    category: Id
    due_at: datetime | None


@event("moderation.order_completed", on=ORDER, says="answered the order")
class OrderCompleted(Payload):
    """The authority was answered."""

    answer: OwnText = None


@event("moderation.rule_saved", on=RULE, says="wrote the rule", first=None)
class RuleSaved(Payload):
    """A rule was added, reworded or brought back."""

    title: OwnText
    text: OwnText
    ground: Id
    reference: OwnText = None
    category: Category = None
    keyword: str | None = None


@event("moderation.rule_retired", on=RULE, says="retired the rule")
class RuleRetired(Payload):
    """New decisions can no longer cite the rule."""


class Decided(Payload, kw_only=True):
    rule: Id
    rule_version: int
    automated: bool = False
    case_id: OptionalId = None
    reason: AboutMember = None
    batch_id: OptionalId = None
    # Those of its case.
    source: Source | None = None
    category: Category = None


@event("moderation_action.taken", on=ACTION, says="took the action", first=True)
class ActionTaken(Decided):
    """A moderator hid, restored, locked, unlocked, warned or muted. The effect is the next event."""

    moderation_action_id: Id
    action: Id
    target_type: Id
    target_id: Id
    target_version: int
    user_id: OptionalId
    # False where a thread is locked for a reply in it: `user_id` is then the reply's author.
    own_target: bool = True
    target_kind: TargetKind = None
    # When a mute ends.
    valid_to: datetime | None = None
    # In place of `reason`, where ModLedger worded it: one of `reasons.SENTENCES`.
    reason_code: OptionalId = None


@event("user.warned", on=ACTION, says="warned the member")
class UserWarned(Payload):
    """A member was warned."""

    moderation_action_id: Id
    target_type: Id
    target_id: Id
    user_id: Id
    reason: AboutMember = None


@event("moderation_action.reversed", on=ACTION, says="reversed the action")
class ActionReversed(Payload):
    """An action no longer stands. If that changes its target, the next event says so."""

    moderation_action_id: Id
    target_type: Id
    target_id: Id
    user_id: OptionalId
    reason: AboutMember = None
    appeal_id: OptionalId = None


@event("moderation.batch_applied", on=BATCH, says="applied the bulk action", first=True)
class BatchApplied(Payload):
    """One action was taken on many targets. Each has its own `moderation_action.taken`."""

    action: Id
    target_type: Id
    applied: int
    # Why each of the other targets was passed over, by its id.
    skipped: dict[str, str]
    # Set where it hid all of one member's content, and suspended them.
    user_id: OptionalId = None


@event("moderation.batch_reversed", on=BATCH, says="reversed the bulk action")
class BatchReversed(Payload):
    """All of a bulk action's standing actions were reversed."""


@event("user.suspended", on=SUSPENSION, says="suspended the member", first=True)
class UserSuspended(Decided):
    """A member may not post until `valid_to`, or indefinitely if that is null."""

    suspension_id: Id
    user_id: Id
    valid_from: datetime
    valid_to: datetime | None


class SuspensionEnded(Payload):
    suspension_id: Id
    user_id: Id
    valid_from: datetime
    valid_to: datetime | None
    reason: AboutMember = None


@event("user.suspension_revoked", on=SUSPENSION, says="revoked the suspension")
class SuspensionRevoked(SuspensionEnded):
    """A suspension was lifted. The member may have others."""

    appeal_id: OptionalId = None


@event("user.suspension_expired", on=SUSPENSION, says="recorded the suspension's end")
class SuspensionExpired(SuspensionEnded):
    """A timed suspension ran out. It stopped counting at `valid_to`, whenever this was recorded."""


class DecidedElsewhere(Payload, kw_only=True):
    """These have types of their own, so that a platform which enforces every `user.suspended` never gets one."""

    external_id: Id
    decided_at: datetime
    # The platform's own label, which need not be one of our rules.
    rule: OptionalId = None
    reason: AboutMember = None
    external_decided_by: AboutMember = None


@event("moderation.action_taken_elsewhere", on=ACTION, says="recorded an action decided elsewhere", first=True)
class ActionTakenElsewhere(DecidedElsewhere):
    """The platform hid, restored, locked, unlocked, warned or unsuspended. There is nothing to enforce."""

    moderation_action_id: Id
    action: Id
    target_type: Id
    target_id: Id
    user_id: OptionalId
    target_kind: TargetKind = None


@event("moderation.action_attributed", on=ACTION, says="found whom the action concerns")
class ActionAttributed(Payload):
    """It is now known whom an action that was decided elsewhere concerns. The action and its text become theirs."""

    moderation_action_id: Id
    user_id: Id
    reason: AboutMember = None
    external_decided_by: AboutMember = None
    target_kind: TargetKind = None


@event("moderation.suspended_elsewhere", on=SUSPENSION, says="recorded a suspension decided elsewhere", first=True)
class SuspendedElsewhere(DecidedElsewhere):
    """The platform suspended a member until `valid_to`, or indefinitely. There is nothing to enforce."""

    suspension_id: Id
    user_id: Id
    valid_to: datetime | None


@event("moderation.unsuspended_elsewhere", on=SUSPENSION, says="recorded that the suspension was ended elsewhere")
class UnsuspendedElsewhere(Payload):
    """The platform's `unsuspend` ended this suspension at `ended_at`. There is nothing to enforce."""

    suspension_id: Id
    user_id: Id
    moderation_action_id: Id
    ended_at: datetime


class AppealStep(Payload):
    appeal_id: Id
    decision_id: Id
    # The aggregate type of the decision: moderation_action, suspension or report.
    decision_type: Id
    appellant_id: Id


@event("appeal.filed", on=APPEAL, says="appealed", first=True)
class AppealFiled(AppealStep):
    """A member contested a decision."""

    statement: AppellantsText


@event("appeal.upheld", on=APPEAL, says="upheld the decision")
class AppealUpheld(AppealStep):
    """The decision stands."""

    reason: AppellantsText = None


@event("appeal.overturned", on=APPEAL, says="overturned the decision")
class AppealOverturned(AppealStep):
    """The decision was wrong. The events that undo it follow."""

    reason: AppellantsText = None
    # As in `ActionTaken`.
    reason_code: OptionalId = None
