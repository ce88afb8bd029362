"""Putting an enforcement into the words that a platform module takes."""

from datetime import UTC
from typing import Literal, cast

from django.utils import translation
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from ledger import entities, erasure
from ledger.identity import languages
from moderation.connectors import enforcements
from moderation.connectors.interface import Instruction, Kind
from moderation.connectors.models import Attempt, Connection, Enforcement, FiledFlag
from moderation.connectors.records import FLAG
from moderation.member_pages import links as page_links
from moderation.member_pages import wordings
from moderation.models import Action, Report, Resolution, Suspension, verdict
from moderation.queries import standing, statements, targets

REASON_CHARACTERS = 300
ENFORCED = Enforcement.Status.ENFORCED


def of(one: Enforcement, connection: Connection, *, again: bool) -> Instruction:
    instruction = Instruction(
        one.id, cast(Kind, one.kind), connection.ref_of(one.target_type, one.target_id), again=again
    )
    if one.target_type == FLAG:
        return instruction._replace(verdict=_verdict(one))
    if state := targets.find(one.target_type, one.target_id).state:
        parent = state.parent()
        instruction = instruction._replace(
            url=getattr(state, "url", None), parent=parent and connection.ref_of(*parent)
        )
    if one.kind == "suspend":
        ends = [each.valid_to for each in enforcements.running_suspensions(one.target_id)]
        until = max(filter(None, ends), default=None) if all(ends) else None
        instruction = instruction._replace(until=until, overlaps=len(ends) > 1)
    elif one.kind == "unsuspend" and not (ended := entities.get(Suspension, str(one.decision_id))).revoked_at:
        instruction = instruction._replace(until=ended.valid_to)
    if one.undoing and one.kind in ("suspend", "unsuspend"):
        instruction = instruction._replace(lifts=_lifts(one))
    decision = statements.find(one.decision_id) if one.decision_id and not one.undoing else None
    if decision is None or erasure.is_member_erased(str(decision.user_id)):
        return instruction
    with translation.override(languages.of(str(decision.user_id))):
        rule = wordings.as_cited(decision)
        facts = wordings.facts_of(decision, rule)
        statement = _in_words(decision, rule, facts)
    line = " ".join(filter(None, (f"{rule.title}.", facts)))
    reason = Truncator(" ".join(line.split())).chars(REASON_CHARACTERS)[:REASON_CHARACTERS]
    return instruction._replace(statement=statement, reason=reason)


def _lifts(one: Enforcement) -> Literal["nothing", "ours", "any"]:
    """It goes by what was sent since the member was last free there."""
    target = (one.target_type, one.target_id)
    sent = [each for each in entities.where(Enforcement.on_target, [target]) if each.kind in ("suspend", "unsuspend")]
    freed = [each.created_at for each in entities.where(Action.on_target, [target]) if each.action == Action.UNSUSPEND]
    freed += [each.created_at for each in sent if each.kind == "unsuspend" and each.status == ENFORCED]
    sent = [each for each in sent if each.id == one.id or not freed or each.created_at > max(freed)]
    if any(entities.get(Suspension, str(each.decision_id)).external_id for each in sent):
        return "any"
    asked = [each for each in sent if each.kind == "suspend"]
    tried = Attempt.objects.filter(enforcement_id__in=[each.id for each in asked], may_have_acted=True)
    took_effect = any(each.status == ENFORCED and not each.already_so for each in asked) or tried.exists()
    # With none, it was decided before the connection, and carried out by other means.
    return "ours" if took_effect or not asked else "nothing"


def _verdict(one: Enforcement) -> Literal["upheld", "dismissed"] | None:
    """Of the reports that were closed with it."""
    filed = FiledFlag.objects.filter(flag_id=one.target_id)
    reports = [entities.get(Report, report_id) for report_id in filed.values_list("report_id", flat=True) if report_id]
    # A platform may open the same flag again for new reports.
    earlier = [each.created_at for each in entities.where(Enforcement.on_target, [(FLAG, one.target_id)])]
    since = max((at for at in earlier if at < one.created_at), default=None)
    decided = [each for each in reports if each.resolved_at and (since is None or each.resolved_at > since)]
    verdicts = {verdict(each.resolution) for each in decided}
    if Resolution.UPHELD in verdicts:
        return "upheld"
    # A dismissal has the platform show the content again, which must not undo a hide of ours.
    taken = standing.actions_on([each.about() for each in decided]).values()
    is_hidden = any(not hide.external_id for some in taken for hide in standing.in_force(some, "hide"))
    return "dismissed" if Resolution.DISMISSED in verdicts and not is_hidden else None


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
