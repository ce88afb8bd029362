"""What matched, in words. It is worked out from the text when it is asked for, so no copy of the text is kept."""

from collections.abc import Collection
from typing import Any

from django.utils import translation
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from ledger import entities, reading, registry, visibility
from ledger.access import Principal
from ledger.entities import Name
from moderation.automation import language, past, sentences, subjects
from moderation.automation.models import Automation, Match
from moderation.automation.text import FINDERS, Text
from moderation.models import Action, Suspension
from moderation.models.cases import AUTOMATION_PREFIX, is_automation

QUOTED_CHARACTERS = 100
_VAGUELY = {
    "matches": (gettext_noop("the text matches a pattern"), gettext_noop("the text does not match a pattern")),
    "words": (
        gettext_noop("the text matches a list of words"),
        gettext_noop("the text does not match a list of words"),
    ),
    "domains": (
        gettext_noop("the text matches a list of domains"),
        gettext_noop("the text does not match a list of domains"),
    ),
}


def of(match: Match, reader: Principal) -> list[str]:
    """For staff. It quotes the text, unless that is private, erased or not theirs to read."""
    automation = past.automation_at(match.automation_id, match.automation_version)
    name = (match.target_type, match.target_id)
    text = _readable({name: match.target_version}, reader).get(name, Text(""))
    said = []
    for kind, value, negated in _held(automation, match.conditions) if automation else ():
        found = FINDERS[kind](value).find(text) if kind in FINDERS and not negated else None
        if found and kind == "matches":
            said.append(f"{sentences.leaf(kind, value)}, at “{found[:QUOTED_CHARACTERS]}”")
        else:
            said.append(sentences.leaf(kind, [found] if found else value, negated))
    return said


def quotes(automation: Automation, versions: dict[Name, int], reader: Principal) -> dict[Name, list[str]]:
    """For staff: what its lists and patterns find in each of these texts."""
    finders = [
        FINDERS[kind](value)
        for kind, value, negated in language.leaves(automation.condition)
        if kind in FINDERS and not negated
    ]
    return {
        name: [found[:QUOTED_CHARACTERS] for finder in finders if (found := finder.find(text))]
        for name, text in _readable(versions, reader).items()
    }


def for_member(automation: Automation, held: Collection[int], reason: str | None) -> str:
    """A decision's reason, in the active language.

    It outlives the text's erasure, so it quotes none. Nor does it give a list away.
    """
    said = [
        _(_VAGUELY[kind][negated]) if kind in _VAGUELY else sentences.leaf(kind, value, negated)
        for kind, value, negated in _held(automation, held)
    ]
    found = _("The automation “%(name)s” (version %(version)s) found that %(findings)s.") % {
        "name": automation.name,
        "version": automation.definition_version,
        "findings": sentences.joined(list(dict.fromkeys(said)), _("and")),
    }
    return f"{reason}\n{found}" if reason else found


def as_recorded(automation: Automation, held: Collection[int], reason: str | None = None) -> str:
    with translation.override("en"):
        return for_member(automation, held, reason)


def translated(decision: Action | Suspension) -> str | None:
    """An automation's reason is worded afresh from its match, if that gives the words which were recorded."""
    if not is_automation(decision.decided_by):
        return None
    automation_id = str(decision.decided_by).removeprefix(AUTOMATION_PREFIX)
    cause = next(reading.history(decision.aggregate_type, decision.id)).stored.causation_id
    for match in entities.where(Match.of_event, [(automation_id, str(cause))]):
        automation = past.automation_at(automation_id, match.automation_version)
        for reason in {measure.get("reason") for measure in automation.then or ()} if automation else ():
            if automation and as_recorded(automation, match.conditions, reason) == decision.reason:
                return for_member(automation, match.conditions, reason)
    return None


def _readable(versions: dict[Name, int], reader: Principal) -> dict[Name, Text]:
    now = entities.find_all(
        name for name, version in versions.items() if version and reader.has_perm(registry.read_permission(name[0]))
    )
    public = {name: versions[name] for name in now.keys() - visibility.private_among(now)}
    return {(each.aggregate_type, each.id): subjects.text_of(each) for each in entities.at_versions(public)}


def _held(automation: Automation, numbers: Collection[int]) -> list[tuple[str, Any, bool]]:
    return [leaf for number, leaf in enumerate(language.leaves(automation.condition)) if number in numbers]
