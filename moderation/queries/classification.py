"""A statement's fields for the EU's Transparency Database. All follow from the rule, the case and the content."""

from collections.abc import Sequence
from datetime import UTC, date
from typing import Any, NamedTuple

from django.db.models import Min

from ledger import entities
from ledger.aggregates import Aggregate
from ledger.entities import Name
from ledger.formats import limits
from ledger.formats.ids import stream_of
from ledger.identity.events import USER
from moderation import categories, events
from moderation.models import Action, Report, Rule, Suspension
from moderation.models.cases import AUTOMATION_PREFIX, is_automation

SOURCE_TYPES = {
    "notice": "SOURCE_ARTICLE_16",
    "trusted_flagger": "SOURCE_TRUSTED_FLAGGER",
    "report": "SOURCE_TYPE_OTHER_NOTIFICATION",
    "order": "SOURCE_TYPE_OTHER_NOTIFICATION",
    None: "SOURCE_VOLUNTARY",
}
# By the last word of an item's kind, or by the start of a file's media type.
CONTENT_TYPES = {
    **dict.fromkeys(("image", "picture", "photo", "avatar"), "IMAGE"),
    **dict.fromkeys(("listing", "product", "offer"), "PRODUCT"),
    **dict.fromkeys(("account", "domain", "application"), "OTHER"),
    **{word: word.upper() for word in ("app", "audio", "video")},
}


class Described(NamedTuple):
    content_type: str
    made_on: date
    # Whether an automation had reported it, and whether that is what opened its case.
    reported: bool = False
    own_initiative: bool = False


def of(decision: Action | Suspension, rule: Rule, content: Described | None) -> dict[str, Any]:
    fallback = categories.NOT_SPECIFIED if rule.ground == Rule.Ground.LAW else categories.OTHER_VIOLATION
    # Where the rule names none, an authority's category counts, and a reporter's does if the rule rests on the law.
    reported = decision.category if rule.ground == Rule.Ground.LAW or decision.source == "order" else None
    content = content or Described("OTHER", decision.created_at.astimezone(UTC).date())
    voluntary = content.own_initiative and decision.source == "report"
    return ({"source": "own_initiative"} if voluntary else {}) | {
        "category": rule.category or reported or fallback,
        "keyword": rule.keyword,
        "content_type": [f"CONTENT_TYPE_{content.content_type}"],
        "content_date": content.made_on,
        "automated_detection": found_by_software(decision, decision.decided_by, reported=content.reported),
        "source_type": SOURCE_TYPES[None if voluntary else decision.source or (decision.case_id and "report")],
    }


def found_by_software(
    decision: Action | Suspension | events.Decided, decided_by: str | None, *, reported: bool
) -> bool:
    """For statements and the yearly report alike. `reported` is whether an automation had reported in its case.

    Other software that decides a case was told of it by whoever opened it. An automation looks for itself.
    """
    return reported or (decision.automated and (not decision.case_id or is_automation(decided_by)))


def contents_of(decisions: Sequence[Action | Suspension]) -> dict[str, Described | None]:
    """By decision, what it was taken over: its case's target, or else its own."""
    cases: dict[Name, Any] = entities.find_all((events.CASE, one.case_id) for one in decisions if one.case_id)
    names = {one.id: cases.get((events.CASE, one.case_id or ""), one).target for one in decisions}
    heads = entities.heads_of({stream_of(*name) for name in names.values()})
    found = {
        stream: _described(state)
        for page in limits.in_pages(heads, size=lambda head: head.largest)
        for stream, state in entities.at_heads(page).items()
    }
    described = {decision_id: found.get(stream_of(*name)) for decision_id, name in names.items()}
    by_automations = Report.objects.filter(
        case_id__in=[name[1] for name in cases], reporter_id__startswith=AUTOMATION_PREFIX
    )
    first = dict(by_automations.values_list("case_id").annotate(Min("created_at")))
    for one in decisions:
        if (content := described[one.id]) and (at := first.get(one.case_id)) and at <= one.created_at:
            opened_at = cases[events.CASE, str(one.case_id)].created_at
            described[one.id] = content._replace(reported=True, own_initiative=at <= opened_at)
    return described


def _described(state: Aggregate) -> Described:
    media_type = getattr(state, "media_type", "")
    known = CONTENT_TYPES.get(media_type.partition("/")[0] or state.noun.lower().split()[-1])
    content_type = known or ("OTHER" if state.aggregate_type == USER else "TEXT")
    return Described(content_type, state.created_at.astimezone(UTC).date())
