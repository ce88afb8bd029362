"""The list of what platforms did not do, and what connections add to other apps' pages."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from ledger import entities, erasure
from ledger.admin import pages
from ledger.admin.commands import Command, ask_and_run, commands_of
from ledger.admin.links import entity_url, web_link
from ledger.admin.navigation import Entry
from ledger.identity import merges
from moderation import events as decided
from moderation.admin.base import ModerationAdmin
from moderation.connectors import acts, enforcements, events, links, queries
from moderation.connectors.models import Connection, Enforcement, Link
from moderation.connectors.permissions import ANONYMISE, READ_ENFORCEMENTS
from moderation.connectors.records import FLAG, USER
from moderation.permissions import READ_CASES

DELETION = "privacy.deletion"


class Which(admin.SimpleListFilter):
    title = parameter_name = "show"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return [("pending", "Pending"), ("all", "All")]

    def choices(self, changelist: Any) -> Any:
        waiting, *others = super().choices(changelist)
        return [waiting | {"display": "Waiting for a person"}, *others]

    def queryset(self, request: HttpRequest, found: Any) -> Any:
        wanted = {"all": {}, "pending": {"status": Enforcement.Status.PENDING}}
        return found.filter(**wanted.get(self.value() or "", {"waiting": True}))


@admin.register(Enforcement)
class EnforcementAdmin(ModerationAdmin):
    sidebar = Entry(
        "Moderation", "Not enforced", "sync_problem", 28, lambda _: Enforcement.objects.filter(waiting=True).count()
    )
    list_display = ("what", "standing", "why", "created_at")
    list_filter = (Which,)
    list_before_template = "connectors/above_enforcements.html"
    commands = commands_of(*acts.FOLLOW_UPS)

    def what(self, one: Enforcement) -> str:
        return str(one)

    def why(self, one: Enforcement) -> str:
        return one.summary or ""


def _row(one: Enforcement) -> dict[str, Any]:
    connection, link = entities.get(Connection, one.connection), Link.objects.filter(name=one.connection).first()
    held_up = "The connection is paused." if connection.status == Connection.Status.PAUSED else link and link.trouble
    return {
        "one": one,
        "connection": connection,
        "link": web_link(one.url) or connection.url,
        "held_up": one.status == Enforcement.Status.PENDING and held_up,
    }


@pages.panel(events.ENFORCEMENT, "connectors/enforcement.html", permission=READ_ENFORCEMENTS)
def summary(request: HttpRequest, enforcement_id: str) -> dict[str, Any] | None:
    if not (one := entities.find(Enforcement, enforcement_id)):
        return None
    kinds = (decided.ACTION, decided.SUSPENSION, decided.REPORT)
    causes = entities.find_all((kind, one.decision_id) for kind in kinds if one.decision_id).values()
    return _row(one) | {"cause": next(iter(causes), None), "has_target": one.target_type != FLAG}


def of_decision(kind: str, request: HttpRequest, decision_id: str) -> dict[str, Any] | None:
    decision: Any = entities.find_all([(kind, decision_id)]).get((kind, decision_id))
    if not (decision and (status := queries.status_of(decision))):
        return None
    sent = [one for one in queries.enforcements_of(decision) if one.status != Enforcement.Status.DROPPED]
    return {"status": status, "rows": list(map(_row, sent))}


for _kind in (decided.ACTION, decided.SUSPENSION):
    pages.panel(_kind, "connectors/of_decision.html", permission=READ_ENFORCEMENTS, order=60)(
        partial(of_decision, _kind)
    )


@pages.panel("before deciding", "connectors/cautions.html", permission=READ_CASES)
def cautions(request: HttpRequest, kinds: Collection[str], ids: Collection[str] | None) -> dict[str, Any] | None:
    """What cannot be undone on the platforms of these targets. With no ids, the form has yet to ask for them."""
    names = (
        Link.objects.values_list("name", flat=True) if ids is None else {one.split(":")[0] for one in ids if ":" in one}
    )
    connections = filter(None, (links.connection_of(f"{name}:") for name in sorted(names)))
    found = [(one, text) for one in connections for kind, text in one.module.cautions.items() if kind in kinds]
    return {"cautions": found} if found else None


@pages.panel(DELETION, "connectors/anonymise.html", permission=ANONYMISE, order=20)
def offer_anonymising(request: HttpRequest, request_id: str) -> dict[str, Any] | None:
    deletion: Any = entities.find_all([(DELETION, request_id)]).get((DELETION, request_id))
    if not deletion or deletion.resource_type != USER or deletion.status != "completed":
        return None
    accounts = []
    for member_id in sorted(erasure.erased_among(merges.accounts(deletion.resource_id))):
        one, connection = enforcements.anonymisation_of(member_id), links.connection_of(member_id)
        if one or connection:
            accounts.append(
                {"id": member_id, "connection": connection, "is_connected": bool(connection)}
                | (_row(one) if one else {})
            )
    return {"accounts": accounts} if accounts else None


@pages.page("anonymise/<str:user_id>/", name="anonymise", permission=ANONYMISE)
def anonymise(request: HttpRequest, user_id: str) -> HttpResponse:
    user_id, by_hand = unquote(user_id), "by_hand" in request.GET
    service = partial(enforcements.anonymise, user_id=user_id, by_hand=by_hand)
    act = replace(acts.ANONYMISE_MEMBER, service=service, asks=(), dangerous=not by_hand)
    if by_hand:
        act = replace(
            act,
            label="Mark as done",
            explanation="Says that you anonymised the member on the platform.",
            done="It is marked as done.",
        )
    command = Command.of(
        act,
        # An officer may not read enforcements, so they go back to where they came from.
        then=lambda request, enforcement: None,
        label=f"{act.label}: {user_id}",
        panels=lambda request: [] if by_hand else _cautions_on(request, user_id),
    )
    return ask_and_run(request, command, back=entity_url(USER, user_id))


def _cautions_on(request: HttpRequest, user_id: str) -> list[str]:
    return [render_to_string("connectors/cautions.html", cautions(request, ["anonymise"], [user_id]))]
