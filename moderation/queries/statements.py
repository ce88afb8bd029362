"""Statements of reasons, as Article 17 of the EU Digital Services Act describes them.

A statement is made from the decision alone. It holds nothing of the case, so it cannot lead to a reporter.
"""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any

from django.db.models import QuerySet

from ledger import entities
from ledger.identity.events import USER
from ledger.runtime import context
from moderation.models import Action, Appeal, Suspension
from moderation.queries import targets
from moderation.services import actions, appeals, rules

Restriction = Action | Suspension

HOW_TO_APPEAL = (
    "You can appeal this decision to the community's moderators, free of charge, within six months. "
    "You can also take it to a certified out-of-court dispute settlement body, or to a court."
)
RESTRICTIONS = {
    "hide": "Your {} was hidden from other members.",
    "lock": "Your {} was closed to new posts.",
    "warn": "You received a warning.",
    "suspend": "Your account was suspended from posting.",
}


def restrictions(user_id: str | None = None) -> tuple[QuerySet[Action], QuerySet[Suspension]]:
    """The decisions that restrict a member, or anybody."""
    whose = {"user_id": user_id} if user_id else {"user_id__isnull": False}
    return Action.objects.filter(action__in=Action.SANCTIONS, **whose), Suspension.objects.filter(**whose)


def find(decision_id: str) -> Restriction | None:
    """The action or suspension with this id, if it restricts a member."""
    if action := entities.find(Action, decision_id):
        return action if action.user_id and action.action in Action.SANCTIONS else None
    return entities.find(Suspension, decision_id)


def latest(user_id: str | None, *, limit: int, before: str | None = None) -> list[Restriction]:
    found: list[Restriction] = []
    for decisions in restrictions(user_id):
        found += (decisions.filter(id__lt=before) if before else decisions).order_by("-id")[:limit]
    return sorted(found, key=lambda decision: decision.id, reverse=True)[:limit]


def of(decisions: Sequence[Restriction]) -> list[dict[str, Any]]:
    filed = Appeal.objects.filter(decision_id__in=[decision.id for decision in decisions])
    by_decision = {appeal.decision_id: appeal for appeal in filed}
    cited, lifted = cache(rules.as_cited), actions.lifted(decisions)
    return [
        _statement(
            decision, cited(decision.rule, decision.rule_version), by_decision.get(decision.id), lifted.get(decision.id)
        )
        for decision in decisions
    ]


def _statement(decision: Restriction, rule: Any, appeal: Appeal | None, lifted_at: datetime | None) -> dict[str, Any]:
    if isinstance(decision, Action):
        kind, target_type, target_id = decision.action, decision.target_type, decision.target_id
        status, valid_from, valid_to = "lifted" if lifted_at else decision.status, decision.created_at, None
        lifted_at = lifted_at or decision.reversed_at
    else:
        kind, target_type, target_id = "suspend", USER, decision.user_id
        status, valid_from, valid_to = decision.status_at(context.now()), decision.valid_from, decision.valid_to
        lifted_at = decision.revoked_at
    return {
        "id": decision.id,
        "decision_id": decision.id,
        "decision_type": decision.aggregate_type,
        "user_id": decision.user_id,
        "status": status,
        "restriction": kind,
        "summary": RESTRICTIONS[kind].format(targets.NOUNS[target_type]),
        "target_type": target_type,
        "target_id": target_id,
        "territorial_scope": "everywhere",
        "duration": "none" if kind == Action.Kind.WARN else "timed" if valid_to else "indefinite",
        "valid_from": valid_from,
        "valid_to": valid_to,
        "lifted_at": lifted_at,
        "facts": decision.reason,
        "source": "report" if decision.case_id else "own_initiative",
        "automated": decision.automated,
        "rule": {name: getattr(rule, name) for name in ("id", "title", "text", "ground", "reference")},
        "appeal": {
            "how": HOW_TO_APPEAL,
            "open": appeals.why_not_appealable(decision, appeal) is None,
            "deadline": appeals.deadline(decision),
            "id": appeal.id if appeal else None,
            "status": appeal.status if appeal else None,
            "reason": appeal.reason if appeal else None,
        },
    }
