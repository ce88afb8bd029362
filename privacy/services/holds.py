from datetime import datetime

from django.utils import timezone

from ledger import broker, entities
from ledger.errors import Invalid, InvalidTransition
from ledger.formats.ids import new_id, required
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from privacy import events
from privacy.deletions import destruction, resumption
from privacy.models import Hold
from privacy.scope import coverage
from privacy.scope.resources import Resource
from privacy.services.recording import locked, refuse_if_ancient, unattended


@unit_of_work
def place_hold(
    *,
    resource_type: str,
    resource_id: str,
    reason: str,
    starts_at: datetime | None = None,
    ends_at: datetime | None = None,
) -> Hold:
    resource, now = Resource.named(resource_type, resource_id), timezone.now()
    refuse_if_ancient(starts_at, "starts_at")
    if ends_at and ends_at <= now:
        raise Invalid("Must be in the future: a hold that has ended keeps nothing.", field="ends_at")
    if ends_at and starts_at and ends_at <= starts_at:
        raise Invalid("Must be after the start.", field="ends_at")
    resource.lock()
    coverage.await_erasers()
    # A thread's posts outlive its title, and a post's attachments its text.
    if resource.type != "thread" and resource.is_erased() and not resource.has_parts():
        raise InvalidTransition("It is already erased, so a hold would keep nothing.", field="resource_id")
    hold_id = new_id()
    return record_steps(
        WorkflowEvent(hold_id, events.HoldCreated(hold_id, *resource, required(reason), starts_at or now, ends_at))
    )


@unit_of_work
def release(*, hold_id: str, reason: str) -> Hold:
    hold = locked(Hold, hold_id)
    if not hold.is_standing:
        raise InvalidTransition(f"The hold is already {hold.status}.")
    return _end(hold, events.HoldReleased(*hold.names, required(reason)))


@unit_of_work
def record_expiry(*, hold_id: str) -> None:
    hold = locked(Hold, hold_id)
    if hold.status == "expired" and not hold.expiry_recorded:
        with unattended(hold_id):
            _end(hold, events.HoldExpired(*hold.names))


def _end(hold: Hold, ending: events.HoldStep) -> Hold:
    record_steps(WorkflowEvent(hold.id, ending))
    destruction.forget_reasons([hold.resource], cause=hold.id)
    broker.hint(resumption.resume_deletions)
    return entities.get(Hold, hold.id)
