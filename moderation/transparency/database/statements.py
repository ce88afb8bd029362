"""A statement as the database publishes it: codes, dates, our fixed sentences and the rule's words, and no more."""

from collections.abc import Sequence
from datetime import UTC, date
from functools import cache
from typing import Any

from ledger.runtime import context
from moderation import categories
from moderation.models import Action, Rule, Suspension
from moderation.queries import classification, standing
from moderation.services import rules
from moderation.transparency.database.client import Statement
from moderation.transparency.restrictions import RESTRICTIONS

Decision = Action | Suspension
FIRST_DAY, LAST_DAY = date(2000, 1, 1), date(2038, 1, 1)
GROUND_CHARACTERS, EXPLANATION_CHARACTERS = 500, 2000
PREVIEWED = 3


def is_for_database(decision: Decision) -> bool:
    """Whether it restricts a member, and has a statement of ours."""
    return decision.action in RESTRICTIONS and bool(decision.user_id) and not decision.external_id


def of(decisions: Sequence[Decision]) -> list[Statement]:
    """Each still lacks its `puid`."""
    cited, contents = cache(rules.as_cited), classification.contents_of(decisions)
    return [_statement(one, cited(one.rule, one.rule_version), contents[one.id]) for one in decisions]


def preview() -> dict[str, Any]:
    """Every rule's words as they would be published, and the latest statements, or else a made-up one."""
    tables = (standing.sanctions().filter(action__in=RESTRICTIONS), Suspension.objects.all())
    latest = [one for rows in tables for one in rows.filter(external_id=None).order_by("-id")[:PREVIEWED]]
    shown = of(sorted(latest, key=lambda one: one.id, reverse=True)[:PREVIEWED])
    now = context.now()
    example = _statement(
        Action(action="hide", created_at=now), rules.GENERAL, classification.Described("TEXT", now.date())
    )
    return {
        "rules": [
            dict(zip(("id", "ground", "explanation"), (rule.id, *_words(rule)), strict=True))
            for rule in rules.in_force()
        ],
        "statements": shown or [example],
        "is_example": not shown,
    }


def _statement(decision: Decision, rule: Rule, content: classification.Described | None) -> Statement:
    restriction, known = RESTRICTIONS[decision.action], classification.of(decision, rule, content)
    ground, explanation = _words(rule)
    if rule.ground == Rule.Ground.LAW:
        grounds = {
            "decision_ground": "DECISION_GROUND_ILLEGAL_CONTENT",
            "illegal_content_legal_ground": ground,
            "illegal_content_explanation": explanation,
        }
    else:
        grounds = {
            "decision_ground": "DECISION_GROUND_INCOMPATIBLE_CONTENT",
            "incompatible_content_ground": ground,
            "incompatible_content_explanation": explanation,
        }
    statement = restriction.fields | grounds
    statement |= {
        "decision_facts": f"{restriction.facts} The ground was: {ground}",
        "category": known["category"],
        "content_type": known["content_type"],
        # The database takes no earlier day.
        "content_date": max(known["content_date"], FIRST_DAY).isoformat(),
        "application_date": decision.created_at.astimezone(UTC).date().isoformat(),
        "territorial_scope": categories.COUNTRIES,
        "source_type": known["source_type"],
        "automated_detection": "Yes" if known["automated_detection"] else "No",
        "automated_decision": f"AUTOMATED_DECISION_{'FULLY' if decision.automated else 'NOT_AUTOMATED'}",
    }
    if known["keyword"]:
        statement["category_specification"] = [known["keyword"]]
    if "CONTENT_TYPE_OTHER" in known["content_type"]:
        statement["content_type_other"] = "An account, or content of another type"
    # It takes no later day either, and reads a missing one as indefinite.
    if decision.valid_to and (end := decision.valid_to.astimezone(UTC).date()) <= LAST_DAY:
        statement[restriction.end_field] = end.isoformat()
    return statement


def _words(rule: Rule) -> tuple[str, str]:
    ground = (rule.ground == Rule.Ground.LAW and rule.reference) or rule.title or rule.id
    return _cut(ground, GROUND_CHARACTERS), _cut(rule.text or ground, EXPLANATION_CHARACTERS)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
