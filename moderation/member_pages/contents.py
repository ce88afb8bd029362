"""What each page says, in the active language. Nothing here writes."""

from collections.abc import Sequence
from typing import Any

from django.utils.text import Truncator, capfirst
from django.utils.translation import gettext, gettext_noop

from ledger import entities, visibility
from ledger.admin.links import web_link
from ledger.identity import merges
from ledger.identity.events import USER
from ledger.keys import keyring
from moderation import categories, reasons
from moderation.connectors import queries as enforcements
from moderation.member_pages import links, wordings
from moderation.member_pages.models import Notice
from moderation.models import Action, Appeal, Report, Resolution, verdict
from moderation.queries import disputes, standing, statements, targets
from moderation.services import appeals

EXCERPT_CHARACTERS = 500
ROWS = 20
UNCONFIRMED = (enforcements.Status.PENDING, enforcements.Status.MANUAL, enforcements.Status.FAILED)
DECIDED = {
    "hide": gettext_noop("It was decided to hide your content from other members."),
    "lock": gettext_noop("It was decided to allow no new posts where you posted."),
    "suspend": gettext_noop("It was decided to suspend your account from posting."),
}


def summary_of(decision: statements.Restriction) -> str:
    """It says that a measure had its effect only if no connection still has to carry it out."""
    decided = DECIDED.get(decision.action)
    if decided and enforcements.status_of(decision) in UNCONFIRMED:
        return " ".join([gettext(decided), gettext("The platform has not confirmed the change.")])
    return statements.summary_of(decision)


def statements_of(decisions: Sequence[statements.Restriction]) -> list[dict[str, Any]]:
    """Statements as members get them, each with that summary."""
    stated = zip(decisions, statements.of(decisions), strict=True)
    return [statement | {"summary": summary_of(decision)} for decision, statement in stated]


def of_decision(decision: statements.Restriction) -> dict[str, Any]:
    (statement,) = statements.of([decision])
    words = wordings.as_cited(decision)
    return _appeal(decision, is_open=statement["appeal"]["open"]) | {
        "statement": statement,
        "summary": summary_of(decision),
        "facts": wordings.facts_of(decision, words),
        "rule": words,
        "verifier_key": keyring.signer().verifier,
        "by_notice": decision.source in ("notice", "trusted_flagger"),
        "content": _content(decision) if isinstance(decision, Action) and decision.target_type != USER else None,
    }


def of_report(report: Report) -> dict[str, Any]:
    """It says neither whom the case concerned nor, for a notice, what the ledger found at the address."""
    notice, measures = entities.find(Notice, report.id), _measures(report)
    is_open = appeals.why_not_appealable(report, appeals.latest_appeal(report.id), None) is None
    return _appeal(report, is_open=is_open) | {
        "report": report,
        "notice": notice,
        "about": None if notice else _about(report),
        "category": categories.CATEGORIES.get(report.category or ""),
        "outcome": _outcome(report, measures),
        "automated": any(one.automated for one in measures),
        "by_person": (report.decided_by or "").startswith("staff:"),
    }


def of_member(member_id: str, *, before: dict[str, str]) -> dict[str, Any]:
    """`before` has, by list, the id at which its page starts."""
    accounts = merges.accounts(member_id)

    def rows(name: str, found: Any) -> list[Any]:
        return list(found.filter(**{"id__lt": before[name]} if name in before else {}).order_by("-id")[: ROWS + 1])

    lists: dict[str, list[Any]] = {
        "decisions": statements.latest(member_id, limit=ROWS + 1, before=before.get("decisions"), external_id=None),
        "appeals": rows("appeals", Appeal.objects.filter(appellant_id__in=accounts)),
        "reports": rows("reports", Report.objects.filter(reporter_id__in=accounts)),
    }
    decisions, filed, reports = (found[:ROWS] for found in lists.values())
    contested: list[Any] = list(entities.find_all((one.decision_type, one.decision_id) for one in filed).values())
    paths, standings = links.paths_of([*decisions, *reports, *contested]), standing.of(decisions)
    titles = {one.id: _title(one) for one in (*decisions, *reports, *contested)}
    return {
        "decisions": [(one, titles[one.id], paths.get(one.id), standings[one.id].status) for one in decisions],
        "appeals": [(one, titles[one.decision_id], paths.get(one.decision_id)) for one in filed],
        "reports": [(one, titles[one.id], paths.get(one.id)) for one in reports],
        "older": {name: found[ROWS - 1].id for name, found in lists.items() if len(found) > ROWS},
    }


def _appeal(subject: appeals.Contested, *, is_open: bool) -> dict[str, Any]:
    found = entities.where(Appeal.against, [subject.id])
    filed = [(one, reasons.translated(one.reason)) for one in found]
    outdated = [one for one in found if appeals.is_outdated(one, subject)]
    return {"appeals": filed, "outdated": outdated, "may_appeal": is_open, "deadline": appeals.deadline(subject)}


def _content(action: Action) -> dict[str, Any]:
    """Their own text as it was judged. Nobody else's, and nothing private: a link can be passed on."""
    target = targets.find(action.target_type, action.target_id)
    shown: dict[str, Any] = {"name": _about(action)}
    if target.state and not visibility.is_private(target.state):
        shown["url"] = web_link(getattr(target.state, "url", None))
        if target.user_id in merges.accounts(str(action.user_id)):
            then = entities.from_events(type(target.state), target.id, version=action.target_version)
            shown["text"] = then and then.content_text and Truncator(then.content_text).chars(EXCERPT_CHARACTERS)
    return shown


def _title(subject: appeals.Contested) -> str:
    if isinstance(subject, Report):
        return _about(subject)
    if isinstance(subject, Action) and subject.target_type != USER:
        return f"{_about(subject)} · {summary_of(subject)}"
    return summary_of(subject)


def _about(subject: Action | Report) -> str:
    return f"{capfirst(gettext(subject.target_noun))} {subject.target_id}"


def _measures(report: Report) -> list[statements.Restriction]:
    taken = disputes.decisions_in([report.case_id]) if report.case_id and report.resolved_at else []
    return [one for one in taken if one.is_sanction]


def _outcome(report: Report, measures: list[statements.Restriction]) -> str:
    if not report.resolved_at:
        return "waiting" if report.case_id else "muted"
    if verdict(report.resolution) == Resolution.DISMISSED:
        return "no_action"
    if measures:
        return "acted" if any(not now.ended_at for now in standing.of(measures).values()) else "undone"
    on_target = entities.where(Action.on_target, [report.target])
    if standing.in_force(on_target, Action.Kind.HIDE, report.resolved_at):
        return "already"
    return "agreed" if verdict(report.resolution) == Resolution.UPHELD else "no_action"
