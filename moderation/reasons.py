"""The reasons that ModLedger words itself. Events hold the code, so that each member reads them in their language."""

from collections.abc import Callable
from typing import Any

from django.utils.translation import gettext, gettext_noop

from ledger.runtime.hooks import Hook

SENTENCES = {
    "restored": gettext_noop("A moderator reviewed it again, and found that it breaks no rule."),
    "settled": gettext_noop("Another appeal against the same decision succeeded, and the decision was undone."),
}
CODES = {sentence: code for code, sentence in SENTENCES.items()}
# Each takes a decision, and gives its reason in the active language if it worded that reason.
translators: Hook[Callable[[Any], str | None]] = Hook()


def translated(reason: str | None) -> str | None:
    return gettext(reason) if reason in CODES else reason


def standard(noun: str, rule_title: str) -> str:
    """What the case page offers as a reason."""
    sentence = gettext("A moderator reviewed your %(noun)s and found that it breaks the rule “%(rule)s”.")
    return sentence % {"noun": gettext(noun), "rule": rule_title}


def ordered(noun: str) -> str:
    """What it offers where an authority gave an order."""
    return gettext("An authority ordered us to act against your %(noun)s.") % {"noun": gettext(noun)}
