"""The rules that decisions cite."""

import re
from typing import Any, NamedTuple

from django.utils.translation import gettext_noop

from ledger import entities
from ledger.errors import Invalid, InvalidTransition
from ledger.formats.ids import required
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from moderation import categories, events
from moderation.models import Case, Rule

GENERAL = Rule(
    id="general",
    title=gettext_noop("Community guidelines"),
    text=gettext_noop("Members follow the community's terms and guidelines, and treat each other with respect."),
    ground=Rule.Ground.TERMS.value,
)
ID_PATTERN = re.compile(r"[a-z0-9][a-z0-9_-]{0,49}")


class Grounds(NamedTuple):
    """Why a decision is taken."""

    reason: str
    rule: Rule
    automated: bool = False

    def fields(self, case: Case | None = None) -> dict[str, Any]:
        """For a decision's event."""
        origin = {"case_id": case.id, "source": case.source, "category": case.category} if case else {}
        if case and case.ordered_category:
            origin |= {"source": "order", "category": case.ordered_category}
        return {"rule": self.rule.id, "rule_version": self.rule.version, "automated": self.automated} | origin


def grounds(reason: str | None, rule: str | None, automated: bool = False) -> Grounds:
    cited = GENERAL if rule in (None, GENERAL.id) else entities.find(Rule, str(rule))
    if cited is None or cited.retired:
        choices = ", ".join(choice.id for choice in in_force())
        raise Invalid(f"Is not a rule in force. Choose from: {choices}.", field="rule")
    return Grounds(required(reason), cited, automated)


def category_named_by(reason: str) -> str | None:
    """A report's reason may be a rule's id, or a category's name."""
    rule = entities.find(Rule, reason) if ID_PATTERN.fullmatch(reason) else None
    return (rule and rule.category) or categories.named_by(reason)


def in_force() -> list[Rule]:
    """The oldest first, so that a rule keeps its number key when another is added."""
    return [GENERAL, *Rule.objects.filter(retired=False).order_by("created_at", "id")]


def as_cited(rule_id: str, version: int) -> Rule:
    """The rule in the words that it had when a decision cited it."""
    if rule_id == GENERAL.id:
        return GENERAL
    return entities.found(entities.from_events(Rule, rule_id, version=version), Rule)


@unit_of_work
def save(
    *,
    id: str,
    title: str,
    text: str,
    ground: str = Rule.Ground.TERMS,
    reference: str | None = None,
    category: str | None = None,
    keyword: str | None = None,
) -> Rule:
    """Add a rule, reword it, or bring it back."""
    if not ID_PATTERN.fullmatch(id):
        raise Invalid("Use up to 50 lower-case letters, digits, hyphens and underscores.", field="id")
    if id == GENERAL.id:
        raise Invalid("The general rule is built in. Choose another id.", field="id")
    if ground not in Rule.Ground.values:
        raise Invalid(f"Must be one of: {', '.join(Rule.Ground.values)}.", field="ground")
    if ground == Rule.Ground.LAW and not reference:
        raise Invalid("A rule that rests on the law must name the provision.", field="reference")
    words = required(title, "title"), required(text, "text")
    category = categories.checked(category) if category else None
    keyword = categories.checked_keyword(keyword, category) if keyword else None
    return record_steps(WorkflowEvent(id, events.RuleSaved(*words, str(ground), reference or None, category, keyword)))


@unit_of_work
def add(*, id: str, **words: str) -> Rule:
    if entities.lock_or_none(Rule, id):
        raise Invalid("A rule has this id already. Open it to reword it.", field="id")
    return save(id=id, **words)


@unit_of_work
def retire(*, rule_id: str) -> Rule:
    if rule_id == GENERAL.id:
        raise InvalidTransition("The general rule is built in, and cannot be retired.")
    if entities.lock(Rule, rule_id).retired:
        raise InvalidTransition("The rule is already retired.")
    return record_steps(WorkflowEvent(rule_id, events.RuleRetired()))
