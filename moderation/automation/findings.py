"""What matched, in words. It is worked out from the text when it is asked for, so no copy of the text is kept."""

from collections.abc import Collection
from typing import Any

from ledger import entities, visibility
from moderation.automation import language, sentences, subjects
from moderation.automation.models import Automation, Match
from moderation.automation.text import FINDERS, Text

QUOTED_CHARACTERS = 100
_VAGUELY = {"matches": "a pattern", "words": "a list of words", "domains": "a list of domains"}


def of(match: Match) -> list[str]:
    """For staff. It quotes the text, unless that is private or erased."""
    automation = entities.from_events(Automation, match.automation_id, version=match.automation_version)
    now = entities.find_all([name := (match.target_type, match.target_id)])
    readable = match.target_version and now and not visibility.private_among(now)
    text = subjects.text_of(entities.at_versions({name: match.target_version})[0]) if readable else Text("")
    said = []
    for kind, value, negated in _held(automation, match.conditions) if automation else ():
        found = FINDERS[kind](value).find(text) if kind in FINDERS and not negated else None
        if found and kind == "matches":
            said.append(f"{sentences.leaf(kind, value)}, at “{found[:QUOTED_CHARACTERS]}”")
        else:
            said.append(sentences.leaf(kind, [found] if found else value, negated))
    return said


def for_member(automation: Automation, held: Collection[int]) -> str:
    """For a decision's reason. That outlives the text's erasure, so it quotes none. Nor does it give a list away."""
    said = [
        f"the text {'does not match' if negated else 'matches'} {_VAGUELY[kind]}"
        if kind in _VAGUELY
        else sentences.leaf(kind, value, negated)
        for kind, value, negated in _held(automation, held)
    ]
    found = sentences.joined(list(dict.fromkeys(said)), "and")
    return f"The automation “{automation.name}” (version {automation.definition_version}) found that {found}."


def _held(automation: Automation, numbers: Collection[int]) -> list[tuple[str, Any, bool]]:
    return [leaf for number, leaf in enumerate(language.leaves(automation.when or {"any": []})) if number in numbers]
