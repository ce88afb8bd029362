"""`verify`: finds the first damaged event, and says what kind of damage it is."""

from collections.abc import Callable, Iterable

from ledger import access
from ledger.errors import Damaged
from ledger.integrity.verification import leftovers, rounds, sealed
from ledger.integrity.verification.findings import Finding
from ledger.jobs import kinds, ranges
from ledger.jobs.models import Job, Range
from ledger.log import tree
from ledger.runtime.hooks import Registry

stages: Registry[ranges.Stage] = Registry("stage of verification")
# More that `verify --FLAG` checks, as a job of another kind: by flag, the help text and the kind. Such a job's
# result has `ok`, and a `summary` in words.
optional_checks: Registry[tuple[str, str]] = Registry("check")


def add_stage(
    name: str, plan: Callable[[Job], Iterable[ranges.Cursor]], check: Callable[[Job, Range], bool], *, order: int = 50
) -> None:
    """As a `ranges.Stage`. `plan` keeps to the job's `rounds.scope`, and `check` raises what it finds."""

    def work(job: Job, part: Range) -> bool:
        try:
            return check(job, part)
        except Finding as finding:
            part.result["damage"] = finding.document()
        except Damaged as error:
            # An error that names a kind of damage is a finding, and not a failure of the job.
            if "kind" not in error.details:
                raise
            found = Finding(error.details["kind"], error.message, position=error.details.get("position"))
            part.result["damage"] = found.document()
        return True

    stages.add(name, ranges.Stage(plan, work), order=order)


add_stage("sealed", sealed.plan, sealed.check_batch)
add_stage("end", lambda job: [{}], sealed.check_end)
add_stage("unsealed", leftovers.plan_unsealed, leftovers.check_unsealed)
add_stage("heads", leftovers.plan_heads, leftovers.check_heads)


def _begin(job: Job) -> int:
    """`params` may hold a `checkpoint` note that the log must have grown from, or `nightly`."""
    size = tree.size()
    scope = rounds.tonights(size) if job.params.get("nightly") else rounds.whole(size)
    job.cursor["scope"], job.total = scope._asdict(), sum(end - start for start, end in scope.positions)
    return job.total


def _merge(job: Job, part: Range) -> bool:
    unsigned = sealed.unsigned(job, part)
    if not (damage := unsigned.document() if unsigned else part.result.get("damage")):
        return False
    _conclude(job, ok=False, damage=damage)
    rounds.forget()
    return True


def _end(job: Job) -> None:
    _conclude(job, ok=True, size=rounds.scope(job).size)
    rounds.note_passed(rounds.scope(job))


def _conclude(job: Job, **answer: object) -> None:
    share = rounds.scope(job).share
    job.result = answer | {"events": job.done} | ({"share": share} if share else {})


def _on_failure(job: Job) -> None:
    if job.status == Job.Status.FAILED:
        rounds.forget()


kinds.job("verify", title="Verify", permission=access.VERIFY, on_failure=_on_failure)(
    ranges.Split(_begin, stages, _merge, _end)
)
