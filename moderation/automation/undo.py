"""Undoing what an automation did in a period, some acts at a time."""

from datetime import datetime
from typing import Any

from ledger import entities
from ledger.recorder import unit_of_work
from ledger.runtime import context
from moderation.automation.models import Match
from moderation.events import ACTION, SUSPENSION
from moderation.models import Case, Report, Resolution, verdict
from moderation.queries import targets
from moderation.services import cases, reversals

KIND = "undo_automation"
AT_ONCE = 50
WITHDRAWN = "withdrawn"


def some(automation_id: str, since: datetime | None, until: datetime, reason: str, after: str = "") -> str | None:
    """Undo the next acts after one, and give the last one's id if more are left."""
    if not after:
        entities.restore_where(Match.acts_of, [automation_id])
    acts = Match.objects.filter(automation_id=automation_id, outcome="acted", created_at__lt=until, id__gt=after)
    page = list((acts.filter(created_at__gte=since) if since else acts).order_by("id")[: AT_ONCE + 1])
    _undo_all(page[:AT_ONCE], reason)
    return page[-2].id if page[AT_ONCE:] else None


@unit_of_work
def _undo_all(matches: list[Match], reason: str) -> None:
    ids = [each for match in matches for each in match.decision_ids]
    found: list[Any] = list(entities.find_all((kind, each) for each in ids for kind in (ACTION, SUSPENSION)).values())
    # In one call, because guards that are taken act by act would deadlock with writers.
    names = {*((match.target_type, match.target_id) for match in matches), *(one.target for one in found)}
    targets.lock(sorted(names), exclusively=reversals.frees_writers(found))
    for match in matches:
        _undo(match, [one for one in found if one.id in match.decision_ids], reason)


def _undo(match: Match, taken: list[Any], reason: str) -> None:
    report = entities.find(Report, match.report_id) if match.report_id else None
    case_id = report.case_id if report else next((one.case_id for one in taken), None)
    case = entities.lock(Case, case_id) if case_id else None
    # A moderator who upheld the case has made the decision their own.
    if case and verdict(case.resolution) == Resolution.UPHELD:
        return
    reversals.undo(taken, reason)
    if report and case and not case.resolved_at and case.assigned_moderator_user_id in (None, context.actor()):
        reporters = {one.reporter_id for one in entities.where(Report.in_case, [case.id])}
        if reporters == {report.reporter_id} and "order" not in case.urgency and not _was_caught_by_another(match):
            cases.resolve(case_id=case.id, resolution=WITHDRAWN)


def _was_caught_by_another(match: Match) -> bool:
    """Another live automation would have acted, had this one not been first. So a person should still look."""
    later = Match.objects.filter(target_type=match.target_type, target_id=match.target_id, position__gte=match.position)
    return later.filter(outcome="needless").exclude(automation_id=match.automation_id).exists()
