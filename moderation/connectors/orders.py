"""Putting an enforcement into the words that a platform module takes."""

from datetime import UTC
from typing import cast

from django.utils import translation
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from ledger import entities, erasure
from ledger.identity import languages
from moderation.connectors import enforcements
from moderation.connectors.interface import Kind, Order
from moderation.connectors.models import Connection, Enforcement, FiledFlag
from moderation.connectors.records import FLAG
from moderation.member_pages import links as page_links
from moderation.member_pages import wordings
from moderation.models import Report, Resolution, Suspension, verdict
from moderation.queries import statements, targets

REASON_CHARACTERS = 300


def of(one: Enforcement, connection: Connection, *, again: bool) -> Order:
    order = Order(one.id, cast(Kind, one.kind), connection.ref_of(one.target_type, one.target_id), again=again)
    if one.target_type == FLAG:
        return order._replace(upheld=_was_upheld(one))
    if state := targets.find(one.target_type, one.target_id).state:
        parent = state.parent()
        order = order._replace(url=getattr(state, "url", None), parent=parent and connection.ref_of(*parent))
    if one.kind == "suspend":
        ends = [each.valid_to for each in enforcements.running_suspensions(one.target_id)]
        order = order._replace(until=max(filter(None, ends), default=None) if all(ends) else None)
    elif one.kind == "unsuspend" and not (ended := entities.get(Suspension, str(one.decision_id))).revoked_at:
        order = order._replace(until=ended.valid_to)
    decision = statements.find(one.decision_id) if one.decision_id and not one.undoing else None
    if decision is None or erasure.is_member_erased(str(decision.user_id)):
        return order
    with translation.override(languages.of(str(decision.user_id))):
        rule = wordings.as_cited(decision)
        facts = wordings.facts_of(decision, rule)
        statement = _in_words(decision, rule, facts)
    line = " ".join(filter(None, (f"{rule.title}.", facts)))
    reason = Truncator(" ".join(line.split())).chars(REASON_CHARACTERS)[:REASON_CHARACTERS]
    return order._replace(statement=statement, reason=reason)


def _was_upheld(one: Enforcement) -> bool:
    """Whether any of the reports that were closed with it was not dismissed."""
    filed = FiledFlag.objects.filter(flag_id=one.target_id)
    reports = [entities.get(Report, report_id) for report_id in filed.values_list("report_id", flat=True) if report_id]
    # A platform may open the same flag again for new reports.
    earlier = [each.created_at for each in entities.where(Enforcement.on_target, [(FLAG, one.target_id)])]
    since = max((at for at in earlier if at < one.created_at), default=None)
    decided = [each for each in reports if each.resolved_at and (since is None or each.resolved_at > since)]
    return any(verdict(each.resolution) != Resolution.DISMISSED for each in decided)


def _in_words(decision: statements.Restriction, rule: wordings.Words, facts: str | None) -> str:
    (statement,) = statements.of([decision])
    end, reference = statement["valid_to"], statement["rule"]["reference"]
    lasts = {
        "timed": end
        and _("It ends on %(day)s at %(time)s UTC.")
        % {"day": end.astimezone(UTC).date(), "time": f"{end.astimezone(UTC):%H:%M}"},
        "indefinite": _("It has no end date."),
    }
    sources = {"report": _("The decision followed a report"), "order": _("The decision followed an authority's order")}
    source = sources.get(statement["source"], _("The decision was the moderators' own initiative"))
    means = _("and was made by automated means") if statement["automated"] else _("and was made by a person")
    page = page_links.base_url() + page_links.paths_of([decision])[decision.id]
    paragraphs = [
        f"{statement['summary']} {lasts.get(statement['duration'], '')}".strip(),
        facts and _("Why: %(facts)s") % {"facts": facts},
        _("The rule: %(title)s. %(text)s") % {"title": rule.title, "text": rule.text or ""}
        + (f" ({reference})" if reference else ""),
        f"{source}, {means}.",
        statement["appeal"]["how"] + " " + _("Its reference is %(id)s.") % {"id": decision.id},
        _("Read why, or appeal:") + f"\n{page}",
    ]
    return "\n\n".join(filter(None, paragraphs))
