"""What moderators and the platform can do, and what each act asks for."""

from datetime import timedelta
from typing import Any

from django import forms
from rest_framework import serializers as s

from ledger import access
from ledger.acts import Act
from ledger.acts.inputs import (
    OPTIONAL,
    ChoiceField,
    IdField,
    Input,
    MemberIdField,
    MomentField,
    PersonalObject,
    PersonalText,
    VersionField,
)
from ledger.errors import TooLarge
from ledger.identity.models import Staff
from ledger.runtime import context
from moderation import categories, permissions
from moderation.content.events import POST
from moderation.models import Action, Batch, Case, Report, Rule
from moderation.permissions import ACT, KEEP_RULES, WORK_CASES
from moderation.queries import outcomes, standing, targets
from moderation.services import actions, appeals, bulk, cases, claims, reporters, reports, rules, suspensions

READ_BY_MEMBER = "The member reads this, so never name a reporter."
LENGTHS = {"1": "1 day", "3": "3 days", "7": "7 days", "30": "30 days", "90": "90 days", "indefinite": "Indefinitely"}


def end_after(length: str) -> Any:
    return context.now() + timedelta(days=int(length)) if length.isdigit() else None


def _colleagues() -> list[tuple[str, str]]:
    others = Staff.objects.filter(is_active=True).exclude(id=context.actor()).order_by("username")
    return [(staff.id, str(staff)) for staff in others if staff.has_perm(WORK_CASES)]


def _keywords() -> list[tuple[Any, Any]]:
    def label(keyword: str) -> str:
        return keyword.removeprefix(categories.KEYWORD_PREFIX).replace("_", " ").capitalize()

    groups = categories.KEYWORDS.items()
    return [("", ""), *((categories.CATEGORIES[code], [(one, label(one)) for one in some]) for code, some in groups)]


def rule_field() -> IdField:
    in_force = forms.ChoiceField(choices=lambda: [(rule.id, str(rule)) for rule in rules.in_force()])
    return IdField(help_text="`general` by default.", style={"form": in_force}, **OPTIONAL)


def category_field(*, required: bool = False) -> s.CharField:
    choices = {"": "", **categories.CATEGORIES}
    return s.CharField(
        max_length=100,
        required=required,
        allow_null=not required,
        help_text="One of the EU's, such as `scams_and_fraud` or `STATEMENT_CATEGORY_SCAMS_AND_FRAUD`.",
        style={"form": forms.ChoiceField(label="The EU's category", choices=choices, required=required)},
    )


class BoundedList(s.ListField):
    """Refuses a list that is too long before it checks any item."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, list) and len(data) > bulk.MOST_TARGETS:
            raise TooLarge(f"Takes at most {bulk.MOST_TARGETS:,} items.", field=self.field_name)
        return super().to_internal_value(data)


class Lines(forms.CharField):
    widget = forms.Textarea

    def clean(self, value: Any) -> list[str]:
        lines = super().clean(value).removeprefix("\ufeff").replace("\r", "\n").split("\n")
        return [line.strip() for line in lines if line.strip()]


class ModerationReason(Input):
    reason = PersonalText()


class Grounds(Input):
    rule = rule_field()
    reason = PersonalText(help_text=READ_BY_MEMBER)
    automated = s.BooleanField(required=False, help_text="Whether software took the decision.")


class NewReport(Input):
    reporter_id = MemberIdField(label="Reporter's id")
    target_type = ChoiceField(targets.NOUNS, label="Reports a", initial=POST)
    target_id = IdField(label="With the id")
    reason = PersonalText(max_length=1000, help_text="Best a short label, such as a rule's id.")
    details = PersonalText(allow_blank=True, **OPTIONAL)
    category = category_field()
    occurred_at = MomentField(help_text="When it was reported; now by default.", **OPTIONAL)
    content = PersonalObject(help_text="The payload of the target's `created` event, as the target is now.", **OPTIONAL)
    content_occurred_at = MomentField(
        help_text="When the target was made; by default, when it was reported.", **OPTIONAL
    )


class Assignment(Input):
    assigned_moderator_user_id = IdField(
        help_text="A staff account's or token's id; yours by default.",
        style={"form": forms.ChoiceField(label="To", choices=_colleagues)},
        **OPTIONAL,
    )
    takeover = s.BooleanField(required=False, help_text="Take the case from the moderator who holds it.")


class Escalation(Input):
    assigned_moderator_user_id = IdField(
        style={
            "form": forms.ChoiceField(
                label="To", choices=lambda: [("", "Any moderator"), *_colleagues()], required=False
            )
        },
        **OPTIONAL,
    )
    note = PersonalText(allow_blank=True, help_text="Only moderators read notes.", **OPTIONAL)


class CaseDecision(Grounds):
    resolution = s.CharField(help_text="`upheld`, `dismissed`, or a short label of your own.")
    actions = BoundedList(child=s.ChoiceField(cases.MEASURES), source="measures", required=False)
    reason = PersonalText(help_text="Required with `actions`, and the member reads it. Else a note.", **OPTIONAL)
    valid_to = MomentField(help_text="When a suspension ends; never by default.", **OPTIONAL)
    expected_version = VersionField(help_text="Of the case.")
    expected_target_version = VersionField()


class NewNote(Input):
    text = PersonalText()


class NewAction(Grounds):
    action = ChoiceField(Action.Kind.choices)
    target_type = ChoiceField(targets.NOUNS, label="On a", initial=POST)
    target_id = IdField(label="With the id")
    expected_version = VersionField(help_text="Of the target.")


class BulkSelection(Input):
    action = ChoiceField(Action.Kind.choices)
    target_type = ChoiceField(targets.PLURALS, label="On", initial=POST)
    author_user_id = MemberIdField(
        label="All by the member with this id",
        help_text="In place of `target_ids`: all that this member wrote.",
        style={"help": ""},
        **OPTIONAL,
    )
    target_ids = BoundedList(
        child=IdField(),
        required=False,
        style={"form": Lines(label="Or those with these ids", required=False, help_text="One a line, up to 1,000.")},
    )


class NewBulkAction(BulkSelection, Grounds):
    expected_count = VersionField(help_text="The preview's count.")


class NewSuspension(Grounds):
    user_id = MemberIdField(label="Member's id", help_text="The ledger need not know the member.")
    valid_to = MomentField(
        help_text="Indefinite by default.",
        style={"form": forms.TypedChoiceField(label="Length", choices=LENGTHS, coerce=end_after, initial="7")},
        **OPTIONAL,
    )


class SpamRemoval(NewSuspension):
    valid_to = MomentField(
        help_text="When the suspension ends; never by default.",
        style={
            "form": forms.TypedChoiceField(label="Suspend for", choices=LENGTHS, coerce=end_after, initial="indefinite")
        },
        **OPTIONAL,
    )
    expected_count = VersionField(help_text="How many things you expect it to hide.")


class NewMute(Input):
    user_id = MemberIdField(label="Member's id")
    rule = rule_field()
    reason = PersonalText(help_text="The member reads this.")
    valid_to = MomentField(
        help_text="Indefinite by default.",
        style={"form": forms.TypedChoiceField(label="Length", choices=LENGTHS, coerce=end_after, initial="30")},
        **OPTIONAL,
    )


class NewRule(Input):
    id = s.CharField(max_length=50, help_text="Such as spam. A report with this as its reason suggests the rule.")
    title = PersonalText(max_length=100)
    text = PersonalText(label="What the rule says", help_text="Statements of reasons quote it.")
    ground = ChoiceField(Rule.Ground.choices, label="It rests on", required=False)
    reference = PersonalText(
        max_length=500, allow_blank=True, help_text="The clause of the terms, or of the law.", **OPTIONAL
    )
    category = category_field()
    keyword = s.CharField(
        max_length=100,
        help_text="One of that category's keywords, such as `phishing`.",
        style={"form": forms.ChoiceField(label="The EU's keyword", choices=_keywords, required=False)},
        **OPTIONAL,
    )


class NewAppeal(Input):
    appellant_id = MemberIdField(label="Member's id")
    decision_id = IdField(
        label="Decision's id",
        help_text="An action's, a suspension's or that of a report which was closed with no action.",
    )
    statement = PersonalText()


class AppealDecision(Input):
    outcome = ChoiceField({"upheld": "Uphold the decision", "overturned": "Overturn the decision"})
    reason = PersonalText(help_text=READ_BY_MEMBER)
    all_measures = s.BooleanField(label="Also undo the other measures of the same decision", required=False)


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


def _save_rule(**fields: Any) -> Rule:
    rule: Any = rules.save(**fields)
    rule.repeated = rule.version > 1
    return rule


FILE_REPORT = Act(
    "file",
    "File a report",
    permissions.FILE_REPORT,
    _file_report,
    NewReport,
    by_caller=True,
    status=201,
    asks=("reporter_id", "target_type", "target_id", "reason", "details", "category"),
    explanation="If the member has an open report on the same thing, that one stands for both.",
    done="The report is filed.",
)
ASSIGN = Act(
    "assign",
    "Hand over",
    WORK_CASES,
    claims.assign,
    Assignment,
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
    Escalation,
    "case_id",
    explanation="The case moves to the Escalated tab, and Next case no longer hands it out.",
    done="The case is escalated.",
    when=lambda case: not case.resolved_at,
)
RESOLVE = Act("resolve", "Decide the case and its reports", WORK_CASES, _resolve, CaseDecision, "case_id", True)
ADD_NOTE = Act("note", "Add a note", WORK_CASES, cases.add_note, NewNote, "case_id", status=201)
MUTE = Act(
    "mute",
    "Mute a reporter",
    WORK_CASES,
    reporters.mute,
    NewMute,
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
    NewAction,
    status=201,
    asks=("action", "target_type", "target_id", "rule", "reason"),
    done=standing.outcome,
)
REVERSE = Act(
    "reverse",
    "Reverse",
    ACT,
    actions.reverse_action,
    ModerationReason,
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
    NewBulkAction,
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
    SpamRemoval,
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
    ModerationReason,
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
    NewSuspension,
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
    ModerationReason,
    "suspension_id",
    done=lambda suspension: f"The suspension is revoked. {standing.outcome(suspension)}",
    when=lambda suspension: suspension.status_at(context.now()) == "active",
)
SAVE_RULE = Act(
    "add",
    "Add a rule",
    KEEP_RULES,
    _save_rule,
    NewRule,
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
FILE_APPEAL = Act("file", "File an appeal", permissions.FILE_APPEAL, appeals.file_appeal, NewAppeal, status=201)
DECIDE_APPEAL = Act(
    "decide",
    "Decide the appeal",
    permissions.DECIDE_APPEALS,
    appeals.decide_appeal,
    AppealDecision,
    "appeal_id",
    explanation="Upholding lets the decision stand, and overturning undoes it.",
    done=outcomes.of_appeal,
    # The appeal's page has the form itself.
    when=lambda appeal: False,
)
