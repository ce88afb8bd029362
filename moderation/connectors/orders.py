"""Putting an enforcement into the words that a platform module takes."""

from datetime import UTC
from typing import Any, cast

from django.utils.text import Truncator

from ledger import entities, erasure
from moderation.connectors import enforcements
from moderation.connectors.interface import Kind, Order
from moderation.connectors.models import Connection, Enforcement, FiledFlag
from moderation.connectors.records import FLAG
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
    (statement,) = statements.of([decision])
    line = " ".join(filter(None, (f"{statement['rule']['title']}.", statement["facts"])))
    reason = Truncator(" ".join(line.split())).chars(REASON_CHARACTERS)[:REASON_CHARACTERS]
    return order._replace(statement=_in_words(statement), reason=reason)


def _was_upheld(one: Enforcement) -> bool:
    """Whether any of the reports that were closed with it was not dismissed."""
    filed = FiledFlag.objects.filter(flag_id=one.target_id)
    reports = [entities.get(Report, report_id) for report_id in filed.values_list("report_id", flat=True) if report_id]
    # A platform may open the same flag again for new reports.
    earlier = [each.created_at for each in entities.where(Enforcement.on_target, [(FLAG, one.target_id)])]
    since = max((at for at in earlier if at < one.created_at), default=None)
    decided = [each for each in reports if each.resolved_at and (since is None or each.resolved_at > since)]
    return any(verdict(each.resolution) != Resolution.DISMISSED for each in decided)


def _in_words(statement: dict[str, Any]) -> str:
    rule, appeal, end = statement["rule"], statement["appeal"], statement["valid_to"]
    lasts = {
        "timed": end and f" It ends on {end.astimezone(UTC):%Y-%m-%d at %H:%M} UTC.",
        "indefinite": " It has no end date.",
    }
    source = "followed a report" if statement["source"] == "report" else "was the moderators' own initiative"
    means = "by automated means" if statement["automated"] else "by a person"
    paragraphs = [
        statement["summary"] + lasts.get(statement["duration"], ""),
        statement["facts"] and f"Why: {statement['facts']}",
        f"The rule: {rule['title']}. {rule['text'] or ''}{' (' + rule['reference'] + ')' if rule['reference'] else ''}",
        f"The decision {source}, and was made {means}.",
        f"{appeal['how']} Its reference is {statement['id']}.",
    ]
    return "\n\n".join(filter(None, paragraphs))
