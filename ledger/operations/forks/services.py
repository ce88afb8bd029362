"""Creating, finding and wiping forks."""

import re

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from ledger import access, db
from ledger.db import locks
from ledger.errors import Invalid, InvalidTransition
from ledger.formats import hashed_reports
from ledger.formats.ids import MAIN, new_id
from ledger.jobs import kinds
from ledger.jobs import services as jobs
from ledger.jobs.models import Job
from ledger.log import backlog, tree
from ledger.operations.forks.events import ForkCreated, ForkWiped
from ledger.operations.forks.models import Fork
from ledger.recorder import WorkflowEvent, record
from ledger.runtime import context
from ledger.store import event_store
from ledger.store.heads import NoSuchFork

VIEW = access.permission("forks.view_fork", "List forks", roles=[access.OPERATOR], reads_only=True)
MANAGE = access.permission("forks.manage_forks", "Create and wipe forks", roles=[access.OPERATOR])

SQL = db.queries(__file__, "forks")
NAME = re.compile(r"\w[\w.-]{0,99}")
WIPE_BATCH_AGGREGATES = 2000


def existing() -> QuerySet[Fork]:
    return Fork.objects.exclude(status=Fork.Status.WIPED)


def named(name: str) -> Fork:
    fork = existing().filter(name=name).first() if NAME.fullmatch(name) else None
    if fork is None:
        raise NoSuchFork(field="name")
    return fork


def create(*, name: str, position: int | None = None) -> Fork:
    """Branch off just after a position of main; by default, after all that is committed. No event is copied."""
    if name == MAIN:
        raise Invalid("Cannot be main, which is the ledger itself.", field="name")
    if not NAME.fullmatch(name):
        raise Invalid("Must be 1 to 100 letters, digits, _, - or ., and start with neither - nor .", field="name")
    now = timezone.now()
    backlog.wait()
    checkpoint = tree.latest_checkpoint()
    if position is not None and not 0 <= position < checkpoint.size:
        problem = f"Must be from 0 to {checkpoint.size - 1}." if checkpoint.size else "The ledger has no events yet."
        raise Invalid(problem, field="position")
    fork = Fork(name=name, size=checkpoint.size, left_main_at=now, created_by=context.actor())
    if position is not None:
        fork.size, fork.left_main_at = position + 1, event_store.at_positions([position])[0].created_at
    root_hash = tree.root(fork.size).hex()
    fork.report = hashed_reports.report(
        source=MAIN, origin=checkpoint.origin, position=fork.position, root_hash=root_hash
    )
    with transaction.atomic():
        locks.serialize(f"fork {name}")
        if taken := existing().filter(name=name).first():
            problem = "already exists" if taken.status == Fork.Status.OPEN else "is still being wiped"
            raise InvalidTransition(f"The fork {name} {problem}.", field="name")
        created = ForkCreated(name, fork.position, root_hash, fork.report["report_hash"])
        fork.created_at = record(WorkflowEvent(str(fork.id), created))[0].created_at
        fork.save(force_insert=True)
    return fork


@transaction.atomic
def wipe(*, name: str) -> Fork:
    """Close a fork and remove its events. A job removes the rest of a large one, which is `wiping` until then."""
    if name == MAIN:
        raise Invalid("Main cannot be wiped.", field="name")
    # This waits for the fork's current writers. Later ones find it closed.
    locks.serialize(f"fork {named(name)}")
    fork = named(name)
    if fork.status == Fork.Status.OPEN:
        fork.status = Fork.Status.WIPING
        fork.save()
        record(WorkflowEvent(new_id(), ForkWiped(name)))
        _remove_some(fork)
        if fork.status == Fork.Status.WIPING:
            jobs.start("wipe_fork", fork=str(fork.id))
    return fork


@kinds.job("wipe_fork", title="Wipe a fork", permission=VIEW, persistent=True)
def finish_wipe(job: Job) -> bool:
    fork = Fork.objects.select_for_update().get(id=job.params["fork"])
    if job.total is None:
        ((job.total,),) = db.rows(SQL["count_chains"], [fork.name])
    job.done += _remove_some(fork)
    return fork.status == Fork.Status.WIPED


def _remove_some(fork: Fork) -> int:
    ((removed,),) = db.rows(SQL["remove_chains"], [fork.name, WIPE_BATCH_AGGREGATES])
    if removed < WIPE_BATCH_AGGREGATES:
        fork.status = Fork.Status.WIPED
        fork.save()
    return removed
