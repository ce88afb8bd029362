from collections.abc import Collection, Iterable
from datetime import datetime
from typing import cast

from django.db import transaction
from django.utils import timezone

from ledger import access, entities, erasure
from ledger.access import Principal
from ledger.db import locks
from ledger.errors import Forbidden, Invalid, InvalidTransition
from ledger.formats import times
from ledger.formats.ids import new_id, required
from ledger.identity.models import Staff
from ledger.jobs import services as jobs
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.runtime import context
from ledger.runtime.conf import options
from privacy import events, permissions
from privacy.deletions import deadlines, destruction, previews
from privacy.models import Deletion, Reasons
from privacy.scope import coverage
from privacy.scope.resources import Resource
from privacy.services.recording import locked, open_jobs, refuse_if_ancient, unattended

ERASURE_JOB = "erasure"


@unit_of_work
def request_deletion(*, resource_type: str, resource_id: str, received_at: datetime | None = None) -> Deletion:
    """File a request. If the resource has an open one, give that, marked as `repeated`, with the earlier date."""
    resource, now = Resource.named(resource_type, resource_id), timezone.now()
    if received_at and received_at > now:
        raise Invalid("Cannot be in the future.", field="received_at")
    refuse_if_ancient(received_at, "received_at")
    _require_erasable(resource)
    alike = resource.with_merged()
    locks.serialize(f"deletion {alike[0].dossier}")
    for existing in entities.lock_all((Deletion, each.id) for each in entities.where(Deletion.open_on, alike)):
        if existing.is_open:
            return _repeated(existing, received_at or now)
    request_id, received_at = new_id(), received_at or now
    due_at = deadlines.due_at(received_at)
    return record_steps(WorkflowEvent(request_id, events.DeletionRequested(request_id, *resource, received_at, due_at)))


@unit_of_work
def approve(*, request_id: str, reason: str | None = None, confirmed_holds: Collection[str] = ()) -> Deletion:
    """Approve a request and start its erasure, unless a hold covers the whole resource.

    If a hold covers only part of a person's data, the job erases the rest and then marks the request as held.
    `confirmed_holds` must name every scheduled hold that the preview shows.
    """
    deletion = _pending(request_id)
    if is_own_request(deletion):
        raise Forbidden("Whoever asked for a deletion cannot approve it. Ask a colleague.")
    _require_erasable(deletion.resource)
    scheduled = sorted(hold.id for hold in previews.preview(deletion).scheduled_holds)
    if not set(scheduled) <= set(confirmed_holds):
        raise InvalidTransition(
            "A scheduled hold would start too late to keep this data. Look at the preview, and confirm each such hold.",
            field="confirmed_holds",
        )
    if scheduled:
        record_steps(WorkflowEvent(request_id, events.HoldsConfirmed(*deletion.names, scheduled)))
    if reason:
        record_steps(WorkflowEvent(request_id, events.ReasonGiven(*deletion.names, "decision", reason)))
    approved = events.DeletionApproved(*deletion.names)
    if coverage.holds_on(deletion.resource, scheduled):
        return record_steps(
            WorkflowEvent(request_id, approved), WorkflowEvent(request_id, events.DeletionHeld(*deletion.names))
        )
    jobs.start(ERASURE_JOB, request_id=request_id)
    return record_steps(WorkflowEvent(request_id, approved))


@unit_of_work
def reject(*, request_id: str, reason: str) -> Deletion:
    deletion = _pending(request_id)
    record_steps(WorkflowEvent(request_id, events.ReasonGiven(*deletion.names, "decision", required(reason))))
    destruction.forget_reasons([deletion.resource], cause=request_id)
    return record_steps(WorkflowEvent(request_id, events.DeletionRejected(*deletion.names)))


@unit_of_work
def extend(*, request_id: str, reason: str) -> Deletion:
    deletion = locked(Deletion, request_id)
    if not deletion.is_open:
        raise InvalidTransition(f"The request is already {deletion.status}.")
    if deletion.extended:
        raise InvalidTransition("A request can be extended only once.")
    if deletion.overdue:
        raise InvalidTransition("The request is overdue. A deadline can be extended only before it passes.")
    due_at = times.months_after(deletion.received_at, deadlines.MONTHS_WHEN_EXTENDED)
    record_steps(WorkflowEvent(request_id, events.ReasonGiven(*deletion.names, "extension", required(reason))))
    return record_steps(WorkflowEvent(request_id, events.DeletionExtended(*deletion.names, due_at)))


def carry_on(*, request_id: str) -> None:
    """Resume a held request if more can go, and give an approved one a job if it has none, as after an import."""
    deletion = entities.get(Deletion, request_id)
    # This check takes no locks: the job repeats it under them.
    if open_jobs(request_id).exists() or (deletion.status == Deletion.Status.HELD and _is_stopped(deletion)):
        return
    with transaction.atomic(), unattended(request_id):
        deletion = entities.lock(Deletion, request_id)
        if deletion.status == Deletion.Status.HELD:
            deletion = record_steps(WorkflowEvent(request_id, events.ErasureResumed(*deletion.names)))
        if deletion.status == Deletion.Status.APPROVED and not open_jobs(request_id).exists():
            jobs.start(ERASURE_JOB, request_id=request_id)


def request_by(*, by: Principal, resource_type: str, resource_id: str, **more: datetime | None) -> Deletion:
    """File a request for a caller. One about staff needs the permission to decide, which the platform lacks."""
    if resource_type == "staff" or (resource_type == "user" and Resource.person(resource_id).type == "staff"):
        access.require(by, permissions.DECIDE_DELETION)
    return request_deletion(resource_type=resource_type, resource_id=resource_id, **more)


def reasons_for(reader: Principal, requests: Iterable[Deletion]) -> dict[str, Reasons]:
    """By request, those that were given and that the reader may see."""
    if not reader.has_perm(permissions.VIEW_REASONS):
        return {}
    found = entities.find_all((events.REASONS, deletion.id) for deletion in requests)
    return {state.id: cast(Reasons, state) for state in found.values()}


def is_own_request(deletion: Deletion) -> bool:
    return deletion.requested_by == context.actor() and not options.team_of_one


def _repeated(deletion: Deletion, received_at: datetime) -> Deletion:
    if received_at < deletion.received_at:
        due_at = deadlines.due_at(received_at, deadlines.extended_at(deletion))
        backdated = events.DeletionBackdated(*deletion.names, received_at, due_at)
        deletion = record_steps(WorkflowEvent(deletion.id, backdated))
    deletion.repeated = True  # type: ignore[attr-defined]
    return deletion


def _is_stopped(deletion: Deletion) -> bool:
    resource, confirmed = deletion.resource, coverage.confirmed_for(deletion.id)
    if resource.is_person and not erasure.is_member_erased(resource.id):
        return bool(coverage.holds_on(resource, confirmed))
    return bool(coverage.holds_stopping(resource, confirmed))


def _pending(request_id: str) -> Deletion:
    deletion = locked(Deletion, request_id)
    if deletion.status != Deletion.Status.PENDING:
        raise InvalidTransition(f"The request is already {deletion.status}.")
    return deletion


def _require_erasable(resource: Resource) -> None:
    state = resource.state()
    if isinstance(state, Staff) and state.is_active:
        raise InvalidTransition("Only former staff can be erased. Deactivate the account first.", field="resource_id")
