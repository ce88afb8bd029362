"""Rules in members' languages. A wording counts only for the words that it was made from."""

from typing import NamedTuple

from django.utils import translation
from django.utils.translation import get_language, gettext

from ledger import entities
from ledger.errors import Invalid
from ledger.formats.ids import required
from ledger.identity.events import USER
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from moderation import reasons
from moderation.member_pages import events
from moderation.member_pages.models import Wording
from moderation.models import Case, Rule
from moderation.queries.statements import Restriction
from moderation.services import rules


class Words(NamedTuple):
    title: str | None
    text: str | None


@unit_of_work
def word_rule(*, rule: str, language: str, title: str, text: str) -> Wording:
    if rule == rules.GENERAL.id:
        raise Invalid("The general rule is built in, with its translations.", field="rule")
    version = entities.lock(Rule, rule, field="rule").version
    worded = events.RuleWorded(rule, version, language, required(title, "title"), required(text, "text"))
    return record_steps(WorkflowEvent(f"{rule}:{language}", worded))


def fits(wording: Wording, rule: Rule) -> bool:
    source = rules.as_cited(wording.rule, wording.rule_version)
    return (source.title, source.text) == (rule.title, rule.text)


def as_cited(decision: Restriction) -> Words:
    """The rule as it was worded when the decision was taken, in the active language if it had a wording in that."""
    rule = rules.as_cited(decision.rule, decision.rule_version)
    if rule is rules.GENERAL:
        return Words(gettext(str(rule.title)), gettext(str(rule.text)))
    wording = entities.find(Wording, f"{rule.id}:{get_language()}")
    if wording and wording.created_at <= decision.created_at:
        wording = entities.from_events(Wording, wording.id, until=decision.created_at)
        if wording and fits(wording, rule):
            return Words(wording.title, wording.text)
    return Words(rule.title, rule.text)


def facts_of(decision: Restriction, words: Words) -> str | None:
    """The moderator's own words, unless they kept the standard ones."""
    if decision.reason:
        if translated := next(filter(None, (translate(decision) for translate in reasons.translators)), None):
            return translated
        case = decision.case_id and entities.find(Case, decision.case_id)
        noun = "conduct" if not case or case.target_type == USER else case.target_noun
        with translation.override("en"):
            standard = reasons.standard(noun, str(rules.as_cited(decision.rule, decision.rule_version)))
            ordered = reasons.ordered(noun)
        if decision.reason == ordered:
            return reasons.ordered(noun)
        if decision.reason == standard:
            return reasons.standard(noun, str(words.title))
    return decision.reason
