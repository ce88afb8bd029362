"""The open cases in order of priority, and the figures about them. Nothing here reads more than a page's worth."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import timedelta
from functools import reduce
from operator import or_
from statistics import median_low
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from ledger import db, entities
from ledger.entities import Name
from moderation.content.events import ITEM, POST, THREAD
from moderation.content.models import Item, Post, Thread
from moderation.models import Case

SQL = db.queries(__file__, "queue")
COUNTED = 1000
DECISIONS_TIMED = 200


def undecided() -> QuerySet[Case]:
    return Case.objects.filter(resolved_at=None).order_by("queued_at", "id")


def waiting() -> QuerySet[Case]:
    """What "Next case" hands out."""
    return undecided().filter(assigned_moderator_user_id=None, escalated=False)


def open_on(names: Iterable[Name]) -> dict[Name, Case]:
    """By target, its undecided case."""
    return {case.target: case for case in entities.where(Case.on_target, names) if not case.resolved_at}


def lock_open_on(names: Iterable[Name]) -> dict[Name, Case]:
    """As `open_on`, with the cases locked. The caller has locked the targets, so none opens or closes meanwhile."""
    return {case.target: case for case in entities.lock_all((Case, one.id) for one in open_on(names).values())}


def decided() -> QuerySet[Case]:
    return Case.objects.filter(resolved_at__isnull=False).order_by("-resolved_at", "-id")


def following(cases: QuerySet[Case], last: Case | None) -> QuerySet[Case]:
    """Of undecided cases, those that rank below one."""
    if last is None:
        return cases
    return cases.filter(Q(queued_at__gt=last.queued_at) | Q(id__gt=last.id), queued_at__gte=last.queued_at)


def decided_before(cases: QuerySet[Case], last: Case | None) -> QuerySet[Case]:
    if last is None or last.resolved_at is None:
        return cases
    return cases.filter(Q(resolved_at__lt=last.resolved_at) | Q(id__lt=last.id), resolved_at__lte=last.resolved_at)


def in_category(cases: QuerySet[Case], category_id: str) -> QuerySet[Case]:
    """Those whose target is in a category now. A post, or an item with none of its own, is in its thread's."""
    threads = Thread.objects.filter(category_id=category_id)
    inherits = Q(Exists(threads.filter(id=OuterRef("parent_id"))), parent_type=THREAD, category_id=None)
    members: dict[str, QuerySet[Any]] = {
        THREAD: threads,
        POST: Post.objects.filter(Exists(threads.filter(id=OuterRef("thread_id")))),
        ITEM: Item.objects.filter(Q(category_id=category_id) | inherits),
    }
    each = (Q(Exists(rows.filter(id=OuterRef("target_id"))), target_type=name) for name, rows in members.items())
    return cases.filter(reduce(or_, each))


def count(rows: QuerySet[Any]) -> str:
    found = rows.values("pk")[:COUNTED].count()
    return f"{COUNTED - 1}+" if found == COUNTED else str(found)


def time_to_decision() -> tuple[timedelta, int] | None:
    """The median over the latest decided cases, and how many those are."""
    latest = decided().filter(merged_into=None).values_list("created_at", "resolved_at")[:DECISIONS_TIMED]
    waits = [resolved_at - opened_at for opened_at, resolved_at in latest if resolved_at]
    return (median_low(waits), len(waits)) if waits else None


def reasons_of(case_ids: Collection[str]) -> dict[str, list[tuple[str, int]]]:
    """By case, the reasons that reporters gave and how often, the commonest first."""
    reasons = defaultdict(list)
    for case_id, reason, times in db.rows(SQL["reasons"], [list(case_ids)]):
        reasons[case_id].append((reason, times))
    return reasons
