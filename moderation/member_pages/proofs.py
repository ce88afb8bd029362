"""The words of a decision that a member's proof covers: those on its page that never change."""

from collections.abc import Iterable
from datetime import UTC

from django.utils import translation
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from ledger import entities, reading
from ledger.formats.member_proof import Words
from ledger.identity.events import USER
from ledger.proofs.commitments import Statement
from moderation.member_pages import wordings
from moderation.models import Action
from moderation.queries import statements
from moderation.services import rules


def of(decision: statements.Restriction) -> Statement | None:
    """In the active language. None once the reason is erased."""
    return next(iter(in_languages(decision, [str(translation.get_language())])), None)


def in_languages(decision: statements.Restriction, languages: Iterable[str]) -> list[Statement]:
    # Folded afresh: a changed state row must not get into the log.
    decision = entities.from_events(type(decision), decision.id) or decision
    taken, found = next(reading.history(decision.aggregate_type, decision.id)).stored, []
    for language in languages if decision.reason is not None else ():
        with translation.override(language):
            found.append(Statement.about(taken, _words(decision)))
    return list(filter(None, found))


def _words(decision: statements.Restriction) -> Words:
    """Without the quoted content, which has a key of its own and can be erased before the reason is."""
    cited, rule = wordings.as_cited(decision), rules.as_cited(decision.rule, decision.rule_version)
    if isinstance(decision, Action):
        start, content = decision.created_at, f"{capfirst(_(decision.target_noun))} {decision.target_id}"
    else:
        start, content = decision.valid_from, ""
    times = {_("When"): start, _("Until"): decision.valid_to}
    words = {
        _("What was decided"): statements.summary_of(decision),
        capfirst(_("member")): decision.user_id,
        _("Content"): content if decision.target_type != USER else None,
        **{label: at and f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC" for label, at in times.items()},
        _("The facts"): wordings.facts_of(decision, cited),
        _("Rule"): "\n".join(filter(None, [cited.title or rule.id, cited.text, rule.reference])),
        _("Use of software"): _("Software took the decision.")
        if decision.automated
        else _("A person took the decision."),
        _("Reference"): decision.id,
    }
    return {label: str(text) for label, text in words.items() if text}
