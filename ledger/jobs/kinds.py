"""The kinds of job that apps have registered."""

from collections.abc import Callable
from typing import NamedTuple

from ledger.access import Principal
from ledger.jobs.models import Job
from ledger.runtime.hooks import Registry

# Does one short batch in the runner's transaction, changes the job's cursor, progress and result in place,
# and tells whether the job is finished.
Step = Callable[[Job], bool]


class Kind(NamedTuple):
    title: str
    step: Step
    permission: str
    cancel_permission: str | None
    on_failure: Callable[[Job], None] | None
    persistent: bool


registered: Registry[Kind] = Registry("kind of job")


def job(
    name: str,
    *,
    title: str,
    permission: str,
    cancel_permission: str | None = None,
    on_failure: Callable[[Job], None] | None = None,
    persistent: bool = False,
) -> Callable[[Step], Step]:
    """Register a job's step.

    `permission` lets someone see such jobs. Whoever started one may cancel it, and so may holders of
    `cancel_permission`. A `persistent` job is retried until it is done, and nobody can cancel it.
    `on_failure` runs in the transaction that marks a job as failed or cancelled.
    """

    def register(step: Step) -> Step:
        registered.add(name, Kind(title, step, permission, cancel_permission, on_failure, persistent))
        return step

    return register


def visible_to(principal: Principal) -> list[str]:
    return [name for name, kind in registered.items() if principal.has_perm(kind.permission)]
