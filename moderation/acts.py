"""What moderators and the platform can do."""

from typing import Any

from ledger import access
from ledger.acts import Act
from ledger.runtime import context
from moderation import inputs, permissions
from moderation.models import Action, Batch, Case, Report, Rule
from moderation.permissions import ACT, KEEP_RULES, WORK_CASES
from moderation.queries import outcomes, standing
from moderation.services import actions, appeals, bulk, cases, claims, reporters, reports, rules, suspensions


def _file_report(*, by: access.Principal, **report: Any) -> Report:
    if report.get("content") is not None:
        access.require(by, access.APPEND)
    return reports.file_report(**report)


def _resolve(*, by: access.Principal, **decision: Any) -> Case:
    for measure in decision.get("measures", ()):
        access.require(by, permissions.for_measure(measure))
    return cases.resolve(**decision)


def _apply_to_many(*, by: access.Principal, **given: Any) -> Batch:
    return bulk.apply(**given, close_cases=by.has_perm(WORK_CASES))


def _remove_spam(*, by: access.Principal, **given: Any) -> Batch:
    access.require(by, permissions.SUSPEND)
    return bulk.remove_spam(**given, close_cases=by.has_perm(WORK_CASES))


def _filed(report: Any) -> str:
    if getattr(report, "repeated", False):
        return "This member had reported it already, so nothing new is filed."
    return "The report is filed." if report.case_id else "The report is kept, but opens no case: its reporter is muted."


def _save_rule(**fields: Any) -> Rule:
    rule: Any = rules.save(**fields)
    rule.repeated = rule.version > 1
    return rule


FILE_REPORT = Act(
    "file",
    "File a report",
    permissions.FILE_REPORT,
    _file_report,
    inputs.NewReport,
    by_caller=True,
    status=201,
    asks=("reporter_id", "target_type", "target_id", "reason", "details", "category"),
    explanation="If the member has an open report on the same thing, that one stands for both.",
    done=_filed,
)
ASSIGN = Act(
    "assign",
    "Hand over",
    WORK_CASES,
    claims.assign,
    inputs.Assignment,
    "case_id",
    asks=("assigned_moderator_user_id",),
    done="The case is handed over.",
    when=lambda case: not case.resolved_at,
)
RELEASE = Act("release", "Give the case back to the queue", WORK_CASES, claims.release, subject="case_id")
ESCALATE = Act(
    "escalate",
    "Escalate",
    WORK_CASES,
    claims.escalate,
    inputs.Escalation,
    "case_id",
    explanation="The case moves to the Escalated tab, and Next case no longer hands it out.",
    done="The case is escalated.",
    when=lambda case: not case.resolved_at,
)
RESOLVE = Act("resolve", "Decide the case and its reports", WORK_CASES, _resolve, inputs.CaseDecision, "case_id", True)
ADD_NOTE = Act("note", "Add a note", WORK_CASES, cases.add_note, inputs.NewNote, "case_id", status=201)
MUTE = Act(
    "mute",
    "Mute a reporter",
    WORK_CASES,
    reporters.mute,
    inputs.NewMute,
    status=201,
    explanation="This member's new reports will be kept, but will open no case unless somebody is in danger. "
    "They get a statement of reasons, and can appeal.",
    done="The reporter is muted.",
)
UNMUTE = Act(
    "unmute",
    "Unmute",
    WORK_CASES,
    reporters.unmute,
    subject="user_id",
    done="The member's reports open cases again.",
    when=lambda member: member.is_muted,
)
TAKE_ACTION = Act(
    "take",
    "Take an action",
    ACT,
    actions.take_action,
    inputs.NewAction,
    status=201,
    asks=("action", "target_type", "target_id", "rule", "reason"),
    done=standing.outcome,
)
REVERSE = Act(
    "reverse",
    "Reverse",
    ACT,
    actions.reverse_action,
    inputs.ModerationReason,
    "action_id",
    explanation="This undoes the effect, unless another standing action still calls for it.",
    done=lambda action: f"The action is reversed. {standing.outcome(action)}",
    when=lambda action: action.status == Action.Status.ACTIVE and action.action != Action.UNSUSPEND,
)
APPLY_TO_MANY = Act(
    "apply",
    "Bulk action",
    ACT,
    _apply_to_many,
    inputs.NewBulkAction,
    by_caller=True,
    status=201,
    explanation="Hiding also upholds the targets' open reports, unless their case is escalated or a colleague's.",
    asks=("action", "target_type", "author_user_id", "target_ids", "rule", "reason", "expected_count"),
)
REMOVE_SPAM = Act(
    "remove-spam",
    "Hide everything and suspend",
    ACT,
    _remove_spam,
    inputs.SpamRemoval,
    by_caller=True,
    status=201,
    explanation="Hides all of this member's posts, threads, items, files and profile, suspends them, "
    "and closes the cases about them, except those that are escalated or a colleague's. "
    "It is one bulk action, so it can be undone at once.",
    asks=("rule", "reason", "valid_to"),
    done=outcomes.of_spam_removal,
    dangerous=True,
)
REVERSE_ALL = Act(
    "reverse",
    "Reverse all",
    ACT,
    bulk.reverse,
    inputs.ModerationReason,
    "batch_id",
    explanation="This undoes each of its decisions, and reopens the cases that it closed.",
    done=outcomes.of_reversed_batch,
    when=lambda batch: batch.status == Action.Status.ACTIVE,
)
SUSPEND = Act(
    "suspend",
    "Suspend a member",
    permissions.SUSPEND,
    suspensions.suspend,
    inputs.NewSuspension,
    status=201,
    explanation="The ledger will deny this member's new posts, threads and edits.",
    asks=("user_id", "rule", "reason", "valid_to"),
    done=standing.outcome,
    dangerous=True,
)
REVOKE = Act(
    "revoke",
    "Revoke",
    permissions.SUSPEND,
    suspensions.revoke,
    inputs.ModerationReason,
    "suspension_id",
    done=lambda suspension: f"The suspension is revoked. {standing.outcome(suspension)}",
    when=lambda suspension: suspension.status_at(context.now()) == "active",
)
SAVE_RULE = Act(
    "add",
    "Add a rule",
    KEEP_RULES,
    _save_rule,
    inputs.NewRule,
    status=201,
    explanation="If it is reworded later, earlier decisions keep the words that they cited.",
)
RETIRE_RULE = Act(
    "retire",
    "Retire",
    KEEP_RULES,
    rules.retire,
    subject="rule_id",
    explanation="New decisions can no longer cite it.",
    when=lambda rule: not rule.retired,
    dangerous=True,
)
FILE_APPEAL = Act("file", "File an appeal", permissions.FILE_APPEAL, appeals.file_appeal, inputs.NewAppeal, status=201)
DECIDE_APPEAL = Act(
    "decide",
    "Decide the appeal",
    permissions.DECIDE_APPEALS,
    appeals.decide_appeal,
    inputs.AppealDecision,
    "appeal_id",
    explanation="Upholding lets the decision stand, and overturning undoes it.",
    done=outcomes.of_appeal,
    # The appeal's page has the form itself.
    when=lambda appeal: False,
)
