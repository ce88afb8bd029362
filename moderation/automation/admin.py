"""Automations' list and pages, and what an automation found, beside each of its decisions."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin, messages
from django.db.models import Count
from django.http import HttpRequest
from django.template.loader import render_to_string

from ledger import entities, registry
from ledger.admin import pages
from ledger.admin.commands import Command, commands_of
from ledger.admin.navigation import Entry
from moderation.admin.base import ModerationAdmin
from moderation.automation import (
    acts,
    brakes,
    events,
    findings,
    forms,
    live,
    outcomes,
    permissions,
    rehearsal,
    sentences,
    starters,
)
from moderation.automation.models import Automation, Match
from moderation.events import ACTION, REPORT, SUSPENSION
from moderation.queries import targets
from moderation.templatetags.moderation import excerpt

SHOWN = 10
OUTCOMES = {
    "acted": "Acted",
    "watched": "Only watched",
    "braked": "Stopped by its brake",
    "capped": "Over its daily cap",
    "decided": "A moderator had decided on this text",
    "repeated": "Had acted on this already",
    "needless": "Nothing was left to do",
}


def _add_starters(request: HttpRequest) -> None:
    if not starters.add():
        messages.info(request, "You had all of them already.")


def _read_back(request: HttpRequest, automation: Automation) -> list[str]:
    return [render_to_string("automation/sentence.html", {"sentence": sentences.of(automation)}, request)]


def _draft(request: HttpRequest, **fields: Any) -> Automation:
    fields.pop("expected_version", None)
    return acts.CREATE.service(by=request.user, **forms.definition(None, **fields))


def _change(request: HttpRequest, automation: Automation, **fields: Any) -> Automation:
    return acts.CHANGE.service(by=request.user, automation_id=automation.id, **forms.definition(automation, **fields))


def _before_undoing(request: HttpRequest, automation: Automation) -> list[str]:
    return [render_to_string("automation/undoing.html", {"figures": outcomes.figures(automation.id)}, request)]


def _rehearsed(automation: Automation) -> dict[str, Any]:
    job = rehearsal.latest(automation.id)
    return {
        "sentence": sentences.of(automation),
        "job": job,
        "is_outdated": job and rehearsal.is_outdated(job, automation),
    }


def _before_going_live(request: HttpRequest, automation: Automation) -> list[str]:
    context = _rehearsed(automation)
    return [render_to_string(f"automation/{name}.html", context, request) for name in ("sentence", "latest")]


@admin.register(Automation)
class AutomationAdmin(ModerationAdmin):
    sidebar = Entry("Moderation", "Automations", "bolt", 27)
    list_display = ("__str__", "standing", "says", "updated_at")
    list_filter = ("status",)
    list_commands = [
        Command.of(acts.CREATE, form=forms.AutomationForm, run=_draft),
        Command(
            "starters",
            "Add the starter drafts",
            permissions.KEEP,
            _add_starters,
            explanation="Link spam from new members, the same text in many places, hiding on enough trusted reports, "
            "and a ladder of strikes. They do nothing until you start them.",
            done="The starter drafts are in the list.",
        ),
    ]
    commands = [
        Command.of(acts.CHANGE, form=forms.AutomationForm, run=_change, initial=forms.initial, panels=_read_back),
        *commands_of(acts.REHEARSE, acts.WATCH),
        Command.of(acts.ACTIVATE, initial=lambda one: {"expected_version": one.version}, panels=_before_going_live),
        Command.of(acts.UNDO, panels=_before_undoing),
        Command.of(acts.RETIRE),
    ]

    class Media:
        css = {"all": ["automation/automation.css"]}

    @admin.display(description="What it says")
    def says(self, automation: Automation) -> str:
        return excerpt(sentences.of(automation), 200)


@admin.register(Match)
class MatchAdmin(ModerationAdmin):
    list_display = ("__str__", "what_came_of_it", "created_at")
    list_filter = ("outcome",)
    references = {"automation_id": events.AUTOMATION, "user_id": "user", "report_id": REPORT}

    @admin.display(description="Outcome")
    def what_came_of_it(self, match: Match) -> str:
        return OUTCOMES[match.outcome]


@pages.panel(events.AUTOMATION, "automation/automation.html", permission=permissions.READ)
def overview(request: HttpRequest, automation_id: str) -> dict[str, Any]:
    automation, matches = entities.get(Automation, automation_id), Match.objects.filter(automation_id=automation_id)
    counted = dict(matches.values_list("outcome").annotate(Count("id")))
    latest = list(matches.order_by("-position")[:SHOWN])
    readable = [one for one in latest[::-1] if request.user.has_perm(registry.read_permission(one.target_type))]
    texts = targets.excerpts({(one.target_type, one.target_id): one.target_version for one in readable}, length=200)
    return _rehearsed(automation) | {
        "automation": automation,
        "figures": outcomes.figures(automation_id),
        "counted": counted,
        "matched": sum(counted.values()),
        "today": brakes.acts_today(automation),
        "counting": live.catching_up().first() if automation.is_running else None,
        "matches": [(one, OUTCOMES[one.outcome], texts.get((one.target_type, one.target_id))) for one in latest],
    }


def _explained(request: HttpRequest, matches: Iterable[Match]) -> dict[str, Any] | None:
    shown = [
        (match, entities.find(Automation, match.automation_id), findings.of(match, request.user))
        for match in matches
        if request.user.has_perm(registry.read_permission(match.target_type))
    ]
    return {"matches": shown} if shown else None


@pages.panel("above a case", "automation/found.html", permission=permissions.READ)
def found_in_target(request: HttpRequest, target_type: str, target_id: str) -> dict[str, Any] | None:
    acted = Match.objects.filter(target_type=target_type, target_id=target_id, outcome="acted")
    return _explained(request, acted.order_by("-id")[:3])


@pages.panel(events.MATCH, "automation/match.html", permission="automation.view_match", order=40)
def what_came_of(request: HttpRequest, match_id: str) -> dict[str, Any]:
    match = entities.get(Match, match_id)
    decisions = entities.find_all((kind, each) for each in match.decision_ids for kind in (ACTION, SUSPENSION))
    return {
        "match": match,
        "outcome": OUTCOMES[match.outcome],
        "decisions": [
            one for name, one in decisions.items() if request.user.has_perm(registry.read_permission(name[0]))
        ],
    }


@pages.panel(events.MATCH, "automation/found.html", permission=permissions.READ)
def found_in_match(request: HttpRequest, match_id: str) -> dict[str, Any] | None:
    return _explained(request, Match.objects.filter(id=match_id))


@pages.panel(ACTION, "automation/found.html", permission=permissions.READ, order=55)
@pages.panel(SUSPENSION, "automation/found.html", permission=permissions.READ, order=55)
def found_for_decision(request: HttpRequest, decision_id: str) -> dict[str, Any] | None:
    return _explained(request, Match.objects.filter(decision_ids__contains=[decision_id]))
