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
from moderation import events
from moderation.content.models import Post
from moderation.models import Action, Appeal, Case, Report, Suspension
from moderation.queries import queue
from moderation.queries.targets import ATTACHMENT, POST, THREAD, TYPES, USER, Name, Target


def among(names: Collection[Name]) -> set[Name]:
    related = _related([name for name in names if name[0] in TYPES])
    disputed = _disputed_targets(set().union(*related.values()))
    report_ids = [name[1] for name in names if name[0] == events.REPORT]
    return {name for name, targets in related.items() if targets & disputed} | _disputed_reports(report_ids)


def resting_on(target_type: str, target_id: str) -> tuple[QuerySet[Case], QuerySet[Appeal]]:
    """The open cases and pending appeals that would lose evidence if this were erased."""
    if target_type == USER:
        about, member_ids = Q(user_id=target_id), [target_id]
        reported = Q(id__in=Report.objects.filter(reporter_id=target_id).values("case_id"))
    else:
        name = (target_type, target_id)
        related = _related([name]).get(name, {name})
        about = reduce(or_, (Q(target_type=kind, target_id=id_) for kind, id_ in related))
        member_ids, reported = [id_ for kind, id_ in related if kind == USER], Q()
        if target_type == THREAD:
            posts = Post.objects.filter(thread_id=target_id).values("id")
            about |= Q(target_type=POST, target_id__in=posts)
            about |= Q(target_type=ATTACHMENT, target_id__in=_files_of(posts).values("id"))
    cases = Case.objects.filter(about | reported)
    in_case = Q(case_id__in=cases.values("id"))
    appeals = _pending().filter(
        Q(decision_id__in=Action.objects.filter(about | in_case).values("id"))
        | Q(decision_id__in=Suspension.objects.filter(Q(user_id__in=member_ids, case_id=None) | in_case).values("id"))
        | Q(decision_id__in=Report.objects.filter(in_case).values("id"))
    )
    return cases.filter(resolved_at=None).order_by("queued_at", "id"), appeals.order_by("id")


def _related(names: Collection[Name]) -> dict[Name, set[Name]]:
    """For each, the targets whose disputes rest on it."""
    related = {}
    for state in entities.find_all(names).values():
        target = Target(state.aggregate_type, state.id, state)
        above = [(USER, target.user_id), (THREAD, target.thread_id), (POST, getattr(state, "post_id", None))]
        related[target.type, target.id] = {(target.type, target.id), *((kind, id_) for kind, id_ in above if id_)}
    # A file can be uploaded before its post arrives, and then does not know its thread.
    posts = {name for targets in related.values() for name in targets if name[0] == POST}.difference(related)
    threads = (
        {name: {each for each in above if each[0] == THREAD} for name, above in _related(posts).items()}
        if posts
        else {}
    )
    for targets in related.values():
        targets.update(*(threads.get(name, ()) for name in list(targets)))
    for post_id, file_id in _files_of([name[1] for name in related if name[0] == POST]).values_list("post_id", "id"):
        related[POST, post_id].add((ATTACHMENT, file_id))
    return related


def _files_of(post_ids: Any) -> QuerySet[Any]:
    files: Any = registry.models()[ATTACHMENT]
    return files.objects.filter(post_id__in=post_ids)


def _disputed_targets(names: Collection[Name]) -> set[Name]:
    """A report is unresolved for as long as its case is open. A muted reporter's has none, and is never decided."""
    ids = {name[1] for name in names}
    appealed = Q(id__in=_pending().values("decision_id"))
    cases = Case.objects.filter(target_id__in=ids)
    found = [
        *queue.undecided().filter(target_id__in=ids).values_list("target_type", "target_id"),
        *cases.filter(id__in=_appealed_case_ids()).values_list("target_type", "target_id"),
        *Action.objects.filter(appealed, target_id__in=ids).values_list("target_type", "target_id"),
        *Report.objects.filter(appealed, target_id__in=ids).values_list("target_type", "target_id"),
    ]
    # With no case, nothing says which of the member's posts a suspension was for.
    suspended = Suspension.objects.filter(appealed, case_id=None, user_id__in=ids).values_list("user_id", flat=True)
    return {*found, *((USER, member_id) for member_id in suspended)}


def _disputed_reports(report_ids: Collection[str]) -> set[Name]:
    if not report_ids:
        return set()
    disputed = Q(id__in=_pending().values("decision_id")) | Q(case_id__in=_appealed_case_ids())
    found = Report.objects.filter(disputed, id__in=report_ids).values_list("id", flat=True)
    return {(events.REPORT, report_id) for report_id in found}


def _appealed_case_ids() -> QuerySet[Any, Any]:
    appealed = Q(id__in=_pending().values("decision_id"), case_id__isnull=False)
    actions, suspensions = (model.objects.filter(appealed).values("case_id") for model in (Action, Suspension))
    return actions.union(suspensions)


def _pending() -> QuerySet[Appeal]:
    return Appeal.objects.filter(status=Appeal.Status.PENDING)
