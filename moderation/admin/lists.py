"""The lists of reports, actions, suspensions, appeals and rules, and the commands on each."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.html import format_html

from ledger import access
from ledger.admin import navigation
from ledger.admin.commands import Command
from moderation import events, permissions
from moderation.admin import forms
from moderation.admin.base import ModerationAdmin, calling
from moderation.models import Action, Appeal, Batch, Case, Report, Reporter, Rule, Suspension
from moderation.permissions import ACT, SUSPEND, WORK_CASES
from moderation.queries import queue
from moderation.services import actions, appeals, bulk, cases, reports, rules, suspensions
from moderation.templatetags.moderation import badge, excerpt


def pending_appeals_badge(request: HttpRequest) -> str:
    count = queue.count(Appeal.objects.filter(status=Appeal.Status.PENDING))
    return format_html('<span id="appeals-badge" data-live="moderation" data-count="{0}">{0}</span>', count)


for order, (title, icon, model_name) in enumerate(
    [
        ("Appeals", "balance", "appeal"),
        ("Reports", "flag", "report"),
        ("Actions", "gavel", "action"),
        ("Suspensions", "block", "suspension"),
        ("Rules", "rule", "rule"),
    ],
    start=20,
):
    navigation.link(
        "Moderation",
        title,
        icon=icon,
        url_name=f"admin:moderation_{model_name}_changelist",
        permission=f"moderation.view_{model_name}",
        order=order,
        badge=pending_appeals_badge if model_name == "appeal" else None,
    )


@admin.register(Case)
class CaseAdmin(ModerationAdmin):
    """The queue and the case page stand in for its list and overview. This gives a case History and Replay."""

    commands = [
        Command(
            "escalate",
            "Escalate",
            WORK_CASES,
            calling(cases.escalate, "case_id"),
            forms.Escalation,
            explanation="The case moves to the Escalated tab, and Next case no longer hands it out.",
            done="The case is escalated.",
            when=lambda case: not case.resolved_at,
        ),
        Command(
            "assign",
            "Hand over",
            WORK_CASES,
            calling(cases.assign, "case_id"),
            forms.Handover,
            done="The case is handed over.",
            when=lambda case: not case.resolved_at,
        ),
    ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        access.require(request.user, permissions.READ_CASES)
        return redirect("admin:moderation_queue")

    def change_view(self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None) -> Any:
        access.require(request.user, permissions.READ_CASES)
        return super().change_view(request, object_id) if request.GET else redirect("admin:moderation_case", object_id)


@admin.register(Report)
class ReportAdmin(ModerationAdmin):
    list_display = ("what", "why", "reporter", "standing", "resolution", "created_at")
    member_field = "reporter_id"
    list_filter = ("status",)
    search_fields = ("id__exact", "case_id__exact", "target_id__exact", "reporter_id__exact")
    search_help_text = "A report's, a case's, a target's or a reporter's id"
    neighbours = (("Muted reporters", "admin:moderation_reporter_changelist", "moderation.view_reporter"),)
    list_commands = [
        Command(
            "file",
            "File a report",
            permissions.FILE_REPORT,
            calling(reports.file_report),
            forms.Reporting,
            explanation="For a report that reached you by another way, such as e-mail.",
            done="The report is filed.",
        )
    ]

    def reporter(self, report: Report) -> str | None:
        return self.who(report)


@admin.register(Reporter)
class ReporterAdmin(ModerationAdmin):
    list_display = ("who", "muted", "note", "updated_at")
    member_field = "id"
    list_filter = ("muted",)
    list_commands = [Command("mute", "Mute a reporter", WORK_CASES, calling(reports.mute), forms.MutingById)]
    commands = [
        Command("unmute", "Unmute", WORK_CASES, calling(reports.unmute, "user_id"), when=lambda member: member.muted)
    ]

    @admin.display(description="Reason")
    def note(self, reporter: Reporter) -> str:
        return self.why(reporter) if reporter.muted else ""


@admin.register(Action)
class ActionAdmin(ModerationAdmin):
    list_display = ("what", "who", "rule", "why", "standing", "created_at")
    member_field = "user_id"
    list_filter = ("action", "status")
    search_fields = ("id__exact", "target_id__exact", "user_id__exact")
    search_help_text = "An action's, a target's or a member's id"
    neighbours = (
        ("New bulk action", "admin:moderation_bulk", ACT),
        ("Earlier bulk actions", "admin:moderation_batch_changelist", "moderation.view_batch"),
    )
    list_commands = [Command("take", "Take an action", ACT, calling(actions.take_action), forms.ActingById)]
    commands = [
        Command(
            "reverse",
            "Reverse",
            ACT,
            calling(actions.reverse_action, "action_id"),
            forms.Reason,
            explanation="This undoes the effect, unless another standing action still calls for it.",
            done="The action is reversed.",
            when=lambda action: action.status == Action.Status.ACTIVE,
        )
    ]


@admin.register(Batch)
class BatchAdmin(ModerationAdmin):
    list_display = ("what", "standing", "created_at")
    neighbours = (("New bulk action", "admin:moderation_bulk", ACT),)
    commands = [
        Command(
            "reverse",
            "Reverse all",
            ACT,
            calling(bulk.reverse, "batch_id"),
            forms.Reason,
            explanation="This reverses each of its actions that still stands, and reopens the reports it closed.",
            done="The bulk action is reversed.",
            when=lambda batch: batch.status == Action.Status.ACTIVE,
        )
    ]


class SuspensionStatus(admin.SimpleListFilter):
    title = parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return Suspension.Status.choices

    def queryset(self, request: HttpRequest, found: Any) -> Any:
        status = self.value()
        return suspensions.with_status(found, status, timezone.now()) if status in Suspension.Status.values else found


@admin.register(Suspension)
class SuspensionAdmin(ModerationAdmin):
    list_display = ("who", "rule", "why", "standing", "valid_from", "until")
    member_field = "user_id"
    list_filter = (SuspensionStatus,)
    search_fields = ("id__exact", "user_id__exact")
    search_help_text = "A suspension's or a member's id"
    list_commands = [
        Command("suspend", "Suspend a member", SUSPEND, calling(suspensions.suspend), forms.SuspendingById)
    ]
    commands = [
        Command(
            "revoke",
            "Revoke",
            SUSPEND,
            calling(suspensions.revoke, "suspension_id"),
            forms.Reason,
            done="The suspension is revoked.",
            when=lambda suspension: suspension.status_at(timezone.now()) == Suspension.Status.ACTIVE,
        )
    ]

    @admin.display(description="Status")
    def standing(self, entity: Suspension) -> str:
        return badge(entity.status_at(timezone.now()))

    @admin.display(empty_value="Indefinitely")
    def until(self, suspension: Suspension) -> Any:
        return suspension.revoked_at or suspension.valid_to


@admin.register(Appeal)
class AppealAdmin(ModerationAdmin):
    list_display = ("says", "who", "against", "standing", "created_at")
    member_field = "appellant_id"
    list_filter = ("status",)
    search_fields = ("id__exact", "decision_id__exact", "appellant_id__exact")
    search_help_text = "An appeal's, a decision's or a member's id"
    list_commands = [
        Command("file", "File an appeal", permissions.FILE_APPEAL, calling(appeals.file_appeal), forms.Appealing)
    ]
    commands = [
        Command(
            "decide",
            "Decide the appeal",
            permissions.DECIDE_APPEALS,
            calling(appeals.decide_appeal, "appeal_id"),
            forms.AppealDecision,
            done="The appeal is decided.",
            # The overview has the form itself.
            when=lambda appeal: False,
        )
    ]

    def get_ordering(self, request: HttpRequest) -> Any:
        # Whoever has waited longest comes first.
        return ("id",) if request.GET.get("status__exact") == Appeal.Status.PENDING else ("-id",)

    @admin.display(description="Statement")
    def says(self, appeal: Appeal) -> str:
        return excerpt(appeal.statement, 90)

    @admin.display(description="Against")
    def against(self, appeal: Appeal) -> str:
        return {events.ACTION: "An action", events.SUSPENSION: "A suspension"}.get(appeal.decision_type, "A dismissal")


@admin.register(Rule)
class RuleAdmin(ModerationAdmin):
    list_display = ("title", "id", "says", "ground", "in_force")
    ordering = ("retired", "created_at")
    remark = f"Besides these, a decision can always cite the built-in rule “{rules.GENERAL}”."
    list_commands = [Command("add", "Add a rule", permissions.KEEP_RULES, calling(rules.save), forms.NewRule)]
    commands = [
        Command(
            "reword",
            "Reword",
            permissions.KEEP_RULES,
            calling(rules.save, "id"),
            forms.Rewording,
            explanation="Earlier decisions keep the words that they cited. A retired rule comes back into force.",
            initial=lambda rule: rule.state(),
        ),
        Command(
            "retire",
            "Retire",
            permissions.KEEP_RULES,
            calling(rules.retire, "rule_id"),
            explanation="New decisions can no longer cite it.",
            when=lambda rule: not rule.retired,
            dangerous=True,
        ),
    ]

    @admin.display(description="Text")
    def says(self, rule: Rule) -> str:
        return excerpt(rule.text, 90)

    @admin.display(boolean=True)
    def in_force(self, rule: Rule) -> bool:
        return not rule.retired
