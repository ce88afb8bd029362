"""`verify`: finds the first damaged event, and says what kind of damage it is."""

from collections.abc import Callable

from ledger import access
from ledger.errors import Damaged
from ledger.integrity.verification import leftovers, sealed
from ledger.integrity.verification.findings import Finding
from ledger.jobs import kinds
from ledger.jobs.models import Job
from ledger.log import tree
from ledger.runtime.hooks import Hook, Registry

# Each checks one batch from where the job's cursor says, and tells whether it is through.
stages: Hook[Callable[[Job], bool]] = Hook()
for _stage in (sealed.check_batch, leftovers.check_unsealed, leftovers.check_heads):
    stages.register(_stage)


# More that `verify --FLAG` checks, as a job of another kind: by flag, the help text and the kind. Such a job's
# result has `ok`, and a `summary` in words.
optional_checks: Registry[tuple[str, str]] = Registry("check")


@kinds.job("verify", title="Verify", permission=access.VERIFY)
def verify(job: Job) -> bool:
    """`params` may hold a `checkpoint` note that the log must have grown from."""
    if not job.cursor:
        job.total = tree.size()
        job.cursor = {"stage": 0}
    try:
        if _check_batch(job):
            job.cursor = {"stage": job.cursor["stage"] + 1}
    except Finding as finding:
        job.result = {"ok": False, "events": job.done, "damage": finding.document()}
        return True
    finished = job.cursor["stage"] == len(list(stages))
    if finished:
        job.result |= {"ok": True, "events": job.done}
    return finished


def _check_batch(job: Job) -> bool:
    try:
        return list(stages)[job.cursor["stage"]](job)
    except Damaged as error:
        # An error that names a kind of damage is a finding, and not a failure of the job.
        if "kind" in error.details:
            raise Finding(error.details["kind"], error.message, position=error.details.get("position")) from None
        raise
