"""What undecided cases, reports and appeals rest on, so that nothing automatic destroys it.

A dispute about a member or a thread rests on all of their posts and files. One about a post rests on its files too,
and one about a file on its post.
"""

from collections.abc import Collection
from functools import reduce
from operator import or_
from typing import Any

from django.db.models import Q, QuerySet

from ledger import entities, registry
from ledger.identity import merges
from ledger.identity.events import USER
from moderation import events
from moderation.content.events import POST
from moderation.content.models import given_away
from moderation.models import Action, Appeal, Case, Order, Report, Suspension
from moderation.models.targets import AboutTarget
from moderation.queries import urgency
from moderation.queries.targets import CONTENTS, Name


def among(names: Collection[Name]) -> set[Name]:
    related = _related([name for name in names if name[0] in CONTENTS])
    disputed = _disputed_targets(set().union(*related.values()))
    reports = [name for name in names if name[0] == events.REPORT]
    return {name for name, targets in related.items() if targets & disputed} | _disputed_reports(reports)


def resting_on(target_type: str, target_id: str) -> tuple[QuerySet[Case], QuerySet[Appeal]]:
    """The pending appeals, and the cases that are open or have an unanswered order, that rest on this."""
    if target_type == USER:
        member_ids = merges.accounts(target_id)
        about = Q(user_id__in=member_ids) | Q(target_type=POST, target_id__in=given_away(member_ids).values("id"))
        reported = Q(id__in=Report.objects.filter(reporter_id__in=member_ids).values("case_id"))
    else:
        name = (target_type, target_id)
        related = _related([name]).get(name, {name})
        about = reduce(or_, (Q(target_type=kind, target_id=id_) for kind, id_ in related))
        member_ids, reported = [id_ for kind, id_ in related if kind == USER], Q()
        about |= _parts(target_type, [target_id])
    cases = Case.objects.filter(about | reported)
    in_case = Q(case_id__in=cases.values("id"))
    appeals = Appeal.objects.filter(status=Appeal.Status.PENDING).filter(
        Q(decision_id__in=Action.objects.filter(about | in_case).values("id"))
        | Q(decision_id__in=Suspension.objects.filter(Q(user_id__in=member_ids, case_id=None) | in_case).values("id"))
        | Q(decision_id__in=Report.objects.filter(in_case).values("id"))
    )
    ordered = Q(id__in=Order.objects.filter(completed_at=None).values("case_id"))
    return cases.filter(Q(resolved_at=None) | ordered).order_by("queued_at", "id"), appeals.order_by("id")


def _parts(aggregate_type: str, ids: Any, above: tuple[str, ...] = ()) -> Q:
    """What is about their parts, and the parts of those. Items can nest without end, so no type is opened twice."""
    about = Q()
    for model in registry.parts_of(aggregate_type) if aggregate_type not in above else ():
        part_ids = model.objects.filter(model.inside(aggregate_type, ids)).values("id")
        about |= Q(target_type=model.aggregate_type, target_id__in=part_ids)
        about |= _parts(model.aggregate_type, part_ids, (*above, aggregate_type))
    return about


def _related(names: Collection[Name]) -> dict[Name, set[Name]]:
    """For each, the targets whose disputes rest on it: itself, its author, its ancestors and what is embedded in it."""
    states = entities.find_all(names)
    people = merges.accounts_of(state.content_author for state in states.values())
    related = {
        name: lineage | {(USER, each) for each in people.get(states[name].content_author or "", ())}
        for name, lineage in entities.lineages(states).items()
    }
    for content in CONTENTS.values():
        for parent_type, lookup in content.embedded.items():
            for part in entities.where(lookup, [id_ for kind, id_ in states if kind == parent_type]):
                related[part.parent()].add((part.aggregate_type, part.id))
    return related


def _disputed_targets(names: Collection[Name]) -> set[Name]:
    """Those with an open case, order or appeal. A muted reporter's report has no case, so it does not count."""
    cases = {case.id: case for case in entities.where(Case.on_target, names)}
    decided = [case.id for case in cases.values() if case.resolved_at]
    appealed = _appealed([*decisions_in(decided), *entities.where(Report.in_case, decided)])
    disputed: list[AboutTarget] = [case for case in cases.values() if not case.resolved_at]
    disputed += [cases[one.case_id] for one in appealed]
    disputed += [*_appealed(entities.where(Action.on_target, names)), *urgency.open_orders(names)]
    # With no case, nothing says which of the member's posts a suspension was for.
    suspensions = entities.where(Suspension.of_member, [id_ for kind, id_ in names if kind == USER])
    suspended = {(USER, one.user_id) for one in _appealed(suspensions) if not one.case_id}
    return {each.target for each in disputed} | suspended


def _disputed_reports(names: Collection[Name]) -> set[Name]:
    reports: list[Any] = list(entities.find_all(names).values())
    case_ids = {one.case_id for one in _appealed(decisions_in({report.case_id for report in reports} - {None}))}
    disputed = [*_appealed(reports), *(report for report in reports if report.case_id in case_ids)]
    return {(events.REPORT, report.id) for report in disputed}


def decisions_in(case_ids: Collection[str]) -> list[Action | Suspension]:
    return [*entities.where(Action.in_case, case_ids), *entities.where(Suspension.in_case, case_ids)]


def _appealed(decisions: Collection[Any]) -> list[Any]:
    appeals = entities.where(Appeal.against, [decision.id for decision in decisions])
    pending = {appeal.decision_id for appeal in appeals if appeal.status == Appeal.Status.PENDING}
    return [decision for decision in decisions if decision.id in pending]
