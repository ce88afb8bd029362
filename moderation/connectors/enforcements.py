"""Asking for things to be done on platforms, and what people do about those that were not."""

from collections.abc import Collection, Iterable

from ledger import entities, erasure
from ledger.db import locks
from ledger.entities import Name
from ledger.errors import InvalidTransition, NotFound
from ledger.formats.ids import checked_member_id, new_id
from ledger.jobs import services as jobs
from ledger.jobs.models import Job
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.runtime import context
from moderation.connectors import events, links
from moderation.connectors.models import Attempt, Connection, Enforcement
from moderation.connectors.records import USER
from moderation.models import Action, Suspension
from moderation.queries import targets
from moderation.services import actions, suspensions

JOB = "enforcement"
OPPOSITE = {"hide": "restore", "restore": "hide", "lock": "unlock", "unlock": "lock", "warn": "warn"}
Status = Enforcement.Status


def request(connection: Connection, enforcement_id: str, kind: str, target: Name, **about: object) -> Enforcement:
    """Record it, and close those on its target that the ledger no longer calls for."""
    asked = events.EnforcementRequested(connection.id, kind, *target, **about)  # type: ignore[arg-type]
    record_steps(WorkflowEvent(enforcement_id, asked))
    on_target = entities.where(Enforcement.on_target, [target])
    drop(one for one in on_target if one.is_outstanding and not is_called_for(one))
    start_sending(connection.id)
    return entities.get(Enforcement, enforcement_id)


def is_called_for(one: Enforcement) -> bool:
    """By the ledger as it is now. So enforcements can be sent in any order, and none undoes a later decision."""
    if one.kind in actions.SETS:
        flag, value = actions.SETS[one.kind]
        return getattr(targets.find(one.target_type, one.target_id).state, flag, False) == value
    if one.kind in ("suspend", "unsuspend"):
        return bool(running_suspensions(one.target_id)) == (one.kind == "suspend")
    return one.kind != Action.Kind.WARN or entities.get(Action, str(one.decision_id)).status == Action.Status.ACTIVE


def running_suspensions(member_id: str) -> list[Suspension]:
    return [one for one in suspensions.of_people([member_id])[member_id] if one.covers(context.now())]


def drop(needless: Iterable[Enforcement]) -> None:
    locked = entities.lock_all((Enforcement, one.id) for one in needless)
    record_steps(*(WorkflowEvent(one.id, events.EnforcementClosed("needless")) for one in locked if one.is_outstanding))


def leave_to_a_person(enforcement_id: str, text: str) -> None:
    record_steps(WorkflowEvent(enforcement_id, events.EnforcementAnswered("manual", text)))


def note_gone(names: Collection[Name]) -> None:
    """A hide that waits for a person is done once its target is deleted there."""
    hides = [one for one in entities.where(Enforcement.on_target, names) if one.kind == "hide"]
    for one in entities.lock_all((Enforcement, one.id) for one in hides if one.waiting):
        if one.waiting:
            record_steps(WorkflowEvent(one.id, events.EnforcementAnswered("enforced")))


def kind_of(decision: Action | Suspension, undoing: bool) -> str:
    """An undoing that changes nothing, such as a warning's, is dropped as soon as it is requested."""
    if isinstance(decision, Action):
        return OPPOSITE[decision.action] if undoing else decision.action
    return "unsuspend" if undoing and not running_suspensions(decision.user_id) else "suspend"


def start_sending(name: str) -> None:
    """One job at a time sends a connection's enforcements."""
    locks.serialize(f"enforcement {name}")
    if not Job.objects.filter(kind=JOB, status__in=Job.OPEN, params__name=name).exists():
        with context.acting(actor_id=None, recorded_by=f"system:connection:{name}", causation_id=None):
            jobs.start(JOB, name=name)


@unit_of_work
def retry(*, enforcement_id: str) -> Enforcement:
    one = _lock_waiting(enforcement_id)
    record_steps(WorkflowEvent(one.id, events.EnforcementRetried()))
    # Whoever asks for it has looked, so an earlier attempt no longer holds it back.
    Attempt.objects.update_or_create(enforcement_id=one.id, defaults={"count": 0, "cleared": True})
    start_sending(one.connection)
    return entities.get(Enforcement, one.id)


@unit_of_work
def mark_done(*, enforcement_id: str) -> Enforcement:
    return record_steps(WorkflowEvent(_lock_waiting(enforcement_id).id, events.EnforcementClosed("by_hand")))


@unit_of_work
def give_up(*, enforcement_id: str) -> Enforcement:
    return record_steps(WorkflowEvent(_lock_waiting(enforcement_id).id, events.EnforcementClosed("given_up")))


def _lock_waiting(enforcement_id: str) -> Enforcement:
    if not (one := entities.lock(Enforcement, enforcement_id)).waiting:
        raise InvalidTransition("It is not waiting for anybody.")
    return one


@unit_of_work
def anonymise(*, user_id: str, by_hand: bool = False) -> Enforcement:
    """Have the platform anonymise an erased member, or with `by_hand`, say that somebody did it there."""
    if not (connection := links.connection_of(checked_member_id(user_id, "user_id"))):
        raise NotFound("No connection brought this member.", field="user_id")
    if not erasure.is_member_erased(user_id):
        raise InvalidTransition("The member has not been erased here.", field="user_id")
    locks.serialize(f"anonymise {user_id}")
    earlier = anonymisation_of(user_id)
    if by_hand:
        if not earlier:
            raise InvalidTransition("The platform has not been asked yet.", field="by_hand")
        return mark_done(enforcement_id=earlier.id)
    if earlier and earlier.waiting:
        return retry(enforcement_id=earlier.id)
    if earlier and earlier.status in (Status.PENDING, Status.ENFORCED):
        earlier.repeated = True  # type: ignore[attr-defined]
        return earlier
    return request(connection, new_id(), "anonymise", (USER, user_id))


def anonymisation_of(member_id: str) -> Enforcement | None:
    found = [one for one in entities.where(Enforcement.on_target, [(USER, member_id)]) if one.kind == "anonymise"]
    return found[-1] if found else None
