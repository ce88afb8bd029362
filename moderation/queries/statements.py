"""Statements of reasons, as Article 17 of the EU Digital Services Act describes them.

A statement is made from the decision alone. It holds nothing of the case, so it cannot lead to a reporter.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

from django.utils.translation import gettext, gettext_noop

from ledger import entities
from ledger.identity import merges
from moderation.models import Action, Appeal, Suspension
from moderation.queries import classification, standing
from moderation.queries.standing import Standing
from moderation.services import appeals, rules

Restriction = Action | Suspension

HOW_TO_APPEAL = gettext_noop(
    "You can appeal this decision to the community's moderators, free of charge, within six months. "
    "You can also take it to a certified out-of-court dispute settlement body, or to a court."
)
RESTRICTIONS = {
    "hide": gettext_noop("Your %(noun)s was hidden from other members."),
    "lock": gettext_noop("Your %(noun)s was closed to new posts."),
    "warn": gettext_noop("You received a warning."),
    "mute": gettext_noop("Your reports no longer reach moderators, unless somebody is in danger."),
    "suspend": gettext_noop("Your account was suspended from posting."),
}
LOCKED_FOR_A_REPLY = gettext_noop("The %(noun)s that you posted in was closed to new posts.")


def find(decision_id: str) -> Restriction | None:
    """The action or suspension with this id, if it restricts a member and was decided here."""
    if action := entities.find(Action, decision_id):
        entities.restore_where(Action.on_target, [action.target])
        return standing.sanctions().filter(id=decision_id, external_id=None).first()
    suspension = entities.find(Suspension, decision_id)
    return None if suspension and suspension.external_id else suspension


def latest(user_id: str | None, *, limit: int, before: str | None = None, **filters: Any) -> list[Restriction]:
    """The decisions that restrict a member, or anybody."""
    wanted = (
        filters
        | ({"user_id__in": merges.accounts(user_id)} if user_id else {})
        | ({"id__lt": before} if before else {})
    )
    found: list[Restriction] = []
    for decisions in (standing.sanctions(), Suspension.objects.all()):
        found += decisions.filter(**wanted).order_by("-id")[:limit]
    return sorted(found, key=lambda decision: decision.id, reverse=True)[:limit]


def of(decisions: Sequence[Restriction]) -> list[dict[str, Any]]:
    filed = Appeal.objects.filter(decision_id__in=[decision.id for decision in decisions])
    by_decision = {appeal.decision_id: appeal for appeal in filed}
    cited, standings = cache(rules.as_cited), standing.of(decisions)
    contents = classification.contents_of(decisions)
    return [
        _statement(one, rule := cited(one.rule, one.rule_version), by_decision.get(one.id), standings[one.id])
        | classification.of(one, rule, contents[one.id])
        for one in decisions
    ]


def summary_of(decision: Restriction) -> str:
    """In the active language."""
    if isinstance(decision, Suspension):
        return gettext(RESTRICTIONS["suspend"])
    sentence = RESTRICTIONS[decision.action] if decision.own_target else LOCKED_FOR_A_REPLY
    return gettext(sentence) % {"noun": gettext(decision.object_noun)}


def _statement(decision: Restriction, rule: Any, appeal: Appeal | None, now: Standing) -> dict[str, Any]:
    kind, (target_type, target_id) = decision.action, decision.target
    return {
        "id": decision.id,
        "decision_id": decision.id,
        "decision_type": decision.aggregate_type,
        "user_id": decision.user_id,
        "status": now.status,
        "still_restricted": now.stands or bool(standing.alongside(decision)),
        "restriction": kind,
        "summary": summary_of(decision),
        "target_type": target_type,
        "target_id": target_id,
        "target_kind": decision.target_kind,
        "territorial_scope": "everywhere",
        "duration": "none" if kind == Action.Kind.WARN else "timed" if decision.valid_to else "indefinite",
        "valid_from": decision.valid_from if isinstance(decision, Suspension) else decision.created_at,
        "valid_to": decision.valid_to,
        "lifted_at": now.ended_at,
        "facts": decision.reason,
        "source": "order" if decision.source == "order" else "report" if decision.case_id else "own_initiative",
        "automated": decision.automated,
        "rule": {name: getattr(rule, name) for name in ("id", "title", "text", "ground", "reference")},
        "appeal": {
            "how": gettext(HOW_TO_APPEAL),
            "open": appeals.why_not_appealable(decision, appeal, now) is None,
            "deadline": appeals.deadline(decision),
            "id": appeal.id if appeal else None,
            "status": appeal.status if appeal else None,
            "reason": appeal.reason if appeal else None,
        },
    }
