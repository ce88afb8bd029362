"""The lists of reports, actions, suspensions, appeals and rules, and the commands on each."""

from dataclasses import replace
from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.shortcuts import redirect
from django.utils import timezone

from ledger import access
from ledger.admin.commands import Command, commands_of
from ledger.admin.navigation import Entry
from ledger.aggregates import abridged
from moderation import acts, events, permissions
from moderation.admin import evidence, forms
from moderation.admin.base import ModerationAdmin, live_count
from moderation.member_pages import reporter_names
from moderation.models import Action, Appeal, Batch, Case, Report, Reporter, Rule, Suspension
from moderation.permissions import ACT
from moderation.queries import standing
from moderation.services import rules
from moderation.templatetags.moderation import badge, excerpt


@admin.register(Case)
class CaseAdmin(ModerationAdmin):
    """The queue and the case page stand in for its list and overview. This gives a case History and Replay."""

    commands = commands_of(acts.ESCALATE, acts.ASSIGN)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        access.require(request.user, permissions.READ_CASES)
        return redirect("admin:moderation_queue")

    def change_view(self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None) -> Any:
        access.require(request.user, permissions.READ_CASES)
        return super().change_view(request, object_id) if request.GET else redirect("admin:moderation_case", object_id)


@admin.register(Report)
class ReportAdmin(ModerationAdmin):
    sidebar = Entry("Moderation", "Reports", "flag", 21)
    list_display = ("what", "why", "reporter", "standing", "resolution", "created_at")
    member_field = "reporter_id"
    list_filter = ("status",)
    search_fields = ("id__exact", "case_id__exact")
    member_search_fields = ("reporter_id", "target_id")
    search_help_text = "A member's name, or the id of a member, report, case or target"
    neighbours = (("Muted reporters", "admin:moderation_reporter_changelist", "moderation.view_reporter"),)
    list_commands = commands_of(acts.FILE_REPORT)

    def reporter(self, report: Report) -> str | None:
        return self.who(report)


@admin.register(Reporter)
class ReporterAdmin(ModerationAdmin):
    list_display = ("who", "is_muted", "note", "valid_to", "updated_at")
    member_field = "id"
    member_search_fields = ("id",)
    search_help_text = "A member's name or id"
    references = {"moderation_action_id": events.ACTION}
    list_commands = commands_of(acts.MUTE)
    commands = commands_of(acts.UNMUTE)

    @admin.display(description="Reason")
    def note(self, reporter: Reporter) -> str:
        return self.why(reporter) if reporter.muted else ""

    @admin.display(description="Muted", boolean=True)
    def is_muted(self, reporter: Reporter) -> bool:
        return reporter.is_muted


class ActionStatus(admin.SimpleListFilter):
    title = parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return [("active", "Active"), ("lifted", "Lifted"), ("reversed", "Reversed"), ("expired", "Expired")]

    def queryset(self, request: HttpRequest, found: Any) -> Any:
        if self.value() == "lifted":
            return found.exclude(lifted_at=None)
        if self.value() == "expired":
            return found.filter(standing.ran_out())
        return found.filter(status=self.value(), lifted_at=None).exclude(standing.ran_out()) if self.value() else found


class WhereDecided(admin.SimpleListFilter):
    title = parameter_name = "decided"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return [("here", "Here"), ("elsewhere", "Elsewhere")]

    def queryset(self, request: HttpRequest, found: Any) -> Any:
        return found.filter(external_id__isnull=self.value() == "here") if self.value() else found


class DecisionAdmin(ModerationAdmin):
    neighbours: Any = (("Import past decisions", "admin:past_decisions", permissions.RECORD_EXTERNAL),)

    @admin.display(description="Rule")
    def cites(self, decision: Action | Suspension) -> str:
        return decision.basis

    @admin.display(description="Reason")
    def why(self, entity: Any) -> str:
        # The platform need not give one.
        return "" if entity.external_id and entity.reason is None else super().why(entity)


@admin.register(Action)
class ActionAdmin(DecisionAdmin):
    sidebar = Entry("Moderation", "Actions", "gavel", 22)
    list_display = ("what", "who", "cites", "why", "standing", "created_at")
    member_field = "user_id"
    list_filter = ("action", ActionStatus, WhereDecided)
    search_fields = ("id__exact", "target_id__exact")
    member_search_fields = ("user_id",)
    search_help_text = "A member's name, or the id of a member, action or target"
    neighbours = (
        ("New bulk action", "admin:moderation_bulk", ACT),
        ("Earlier bulk actions", "admin:moderation_batch_changelist", "moderation.view_batch"),
        *DecisionAdmin.neighbours,
    )
    list_commands = [
        forms.asking_first(acts.TAKE_ACTION, panels=lambda request: evidence.cautions(request, Action.Kind.values))
    ]
    commands = [Command.of(acts.REVERSE, panels=evidence.before_reversing)]

    def get_queryset(self, request: HttpRequest) -> Any:
        return abridged(standing.actions())

    @admin.display(description="Status")
    def standing(self, entity: Action) -> str:
        return badge(standing.of([entity])[entity.id].status)


@admin.register(Batch)
class BatchAdmin(ModerationAdmin):
    list_display = ("what", "standing", "created_at")
    neighbours = (("New bulk action", "admin:moderation_bulk", ACT),)
    commands = commands_of(acts.REVERSE_ALL)


class SuspensionStatus(admin.SimpleListFilter):
    title = parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return Suspension.Status.choices

    def queryset(self, request: HttpRequest, found: Any) -> Any:
        status = self.value()
        return standing.suspensions(status, found) if status in Suspension.Status.values else found


@admin.register(Suspension)
class SuspensionAdmin(DecisionAdmin):
    sidebar = Entry("Moderation", "Suspensions", "block", 23)
    list_display = ("who", "cites", "why", "standing", "valid_from", "until")
    member_field = "user_id"
    list_filter = (SuspensionStatus, WhereDecided)
    search_fields = ("id__exact",)
    member_search_fields = ("user_id",)
    search_help_text = "A member's name, or the id of a member or suspension"
    list_commands = [forms.asking_first(acts.SUSPEND, panels=lambda request: evidence.cautions(request, ["suspend"]))]
    commands = [Command.of(acts.REVOKE, panels=evidence.alongside)]

    @admin.display(description="Status")
    def standing(self, entity: Suspension) -> str:
        return badge(entity.status_at(timezone.now()))

    @admin.display(empty_value="Indefinitely")
    def until(self, suspension: Suspension) -> Any:
        return suspension.revoked_at or suspension.valid_to


@admin.register(Appeal)
class AppealAdmin(ModerationAdmin):
    sidebar = Entry(
        "Moderation", "Appeals", "balance", 20, live_count("appeals", lambda: Appeal.objects.filter(status="pending"))
    )
    list_display = ("says", "who", "against", "standing", "created_at")
    member_field = "appellant_id"
    list_filter = ("status",)
    search_fields = ("id__exact", "decision_id__exact")
    member_search_fields = ("appellant_id",)
    search_help_text = "A member's name, or the id of a member, appeal or decision"
    list_commands = commands_of(acts.FILE_APPEAL)
    commands = [Command.of(acts.DECIDE_APPEAL, warning=reporter_names.on_appeal)]

    def get_ordering(self, request: HttpRequest) -> Any:
        # Whoever has waited longest comes first.
        return ("id",) if request.GET.get("status__exact") == Appeal.Status.PENDING else ("-id",)

    @admin.display(description="Statement")
    def says(self, appeal: Appeal) -> str:
        return excerpt(appeal.statement, 90)

    def against(self, appeal: Appeal) -> str:
        return {events.ACTION: "An action", events.SUSPENSION: "A suspension"}.get(
            appeal.decision_type, "A closed report"
        )


@admin.register(Rule)
class RuleAdmin(ModerationAdmin):
    sidebar = Entry("Moderation", "Rules", "rule", 24)
    list_display = ("title", "id", "says", "ground", "in_force")
    ordering = ("retired", "created_at")
    remark = f"Besides these, a decision can always cite the built-in rule “{rules.GENERAL}”."
    list_commands = commands_of(replace(acts.SAVE_RULE, service=rules.add))
    commands = [
        Command.of(
            replace(
                acts.SAVE_RULE,
                name="reword",
                label="Reword",
                subject="id",
                asks=("title", "text", "ground", "reference", "category", "keyword"),
            ),
            explanation="Earlier decisions keep the words that they cited. A retired rule comes back into force.",
            initial=lambda rule: rule.state(),
        ),
        Command.of(acts.RETIRE_RULE),
    ]

    @admin.display(description="Text")
    def says(self, rule: Rule) -> str:
        return excerpt(rule.text, 90)

    @admin.display(boolean=True)
    def in_force(self, rule: Rule) -> bool:
        return not rule.retired
