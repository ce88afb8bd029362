"""Recording decisions that were taken elsewhere. They may come twice, late and in any order."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from ledger import db, entities, erasure
from ledger.errors import IdempotencyConflict, Invalid, LedgerError
from ledger.formats import limits
from ledger.formats.ids import operation_key
from ledger.recorder import STEPS_AT_ONCE, WorkflowEvent, record, unit_of_work
from moderation import events
from moderation.external import effects, timeline
from moderation.external.decisions import FIELDS, SUSPEND, ExternalDecision
from moderation.models import Action, Suspension
from moderation.queries import targets

BATCH = STEPS_AT_ONCE


class Outcome(NamedTuple):
    # The id of the action or suspension. None if it was refused.
    id: str | None = None
    # The member whom it counts for. None while the ledger knows no author of its content.
    user_id: str | None = None
    repeated: bool = False
    error: LedgerError | None = None
    # Whether it is a repeat that names the member of a decision which had none.
    attributed: bool = False


@unit_of_work
def record_decision(**fields: Any) -> Action | Suspension:
    """Record one, from the fields of `ExternalDecision`. What it gives has `repeated` set if it was there already."""
    given = ExternalDecision(**fields)
    (outcome,) = record_decisions([given])
    if outcome.error:
        raise outcome.error
    state: Any = entities.get(Suspension if given.action == SUSPEND else Action, str(outcome.id))
    state.repeated = outcome.repeated
    return state


def record_decisions(decisions: Iterable[ExternalDecision], *, check: bool = False) -> list[Outcome]:
    """Record many, a batch to a transaction, and give each one's outcome. One that is refused stops no other.

    With `check`, it records nothing, and compares each batch only with itself and with what is recorded.
    """
    outcomes: list[Outcome] = []
    for batch in limits.in_pages(map(_checked, decisions), most=BATCH):
        valid = [one for one in batch if isinstance(one, ExternalDecision)]
        found = iter(_check(valid) if check else _record(valid))
        outcomes += [Outcome(error=one) if isinstance(one, Invalid) else next(found) for one in batch]
    return outcomes


def recorded(external_ids: Collection[str]) -> list[Action | Suspension]:
    return [
        *entities.where(Action.by_external_id, external_ids),
        *entities.where(Suspension.by_external_id, external_ids),
    ]


def _checked(decision: ExternalDecision) -> ExternalDecision | Invalid:
    try:
        return decision.checked()
    except Invalid as error:
        return error


def _check(decisions: Sequence[ExternalDecision]) -> list[Outcome]:
    states = entities.find_all(one.target for one in decisions)
    return _sort_out(decisions, [targets.Target(*one.target, states.get(one.target)) for one in decisions])[0]


@unit_of_work
def _record(decisions: Sequence[ExternalDecision]) -> list[Outcome]:
    # Shared guards will do: it has already happened, so there is no later post to keep out.
    locked = effects.lock([one.target for one in decisions])
    outcomes, new = _sort_out(decisions, [locked[one.target] for one in decisions])
    moments = timeline.moments(new)
    try:
        record(*(_event(one, locked[one.target].kind, moments[one.external_id]) for one in new))
    except IdempotencyConflict:
        # Another writer has just used an id for another target. Starting again finds which.
        raise db.LostRace from None
    effects.attribute({str(one.id): str(one.user_id) for one in outcomes if one.attributed}, locked)
    changed = {one.target for one in new if one.action != Action.Kind.WARN}
    effects.settle([target for name, target in locked.items() if name in changed])
    return outcomes


def _sort_out(
    decisions: Sequence[ExternalDecision], about: Sequence[targets.Target]
) -> tuple[list[Outcome], list[ExternalDecision]]:
    """Each one's outcome, and the new ones as they are to be stored."""
    known = {one.external_id: ExternalDecision.of(one) for one in recorded([one.external_id for one in decisions])}
    members = [
        one.user_id or effects.owner(target, one.decided_at) for one, target in zip(decisions, about, strict=True)
    ]
    erased = erasure.erased_among([*members, *(one.user_id for one in known.values())])
    outcomes, new = [], []
    for given, member in zip(decisions, members, strict=True):
        first = known.get(given.external_id)
        one = replace(given, user_id=given.user_id or (first.user_id if first else member))
        attributed = bool(first and not first.user_id and one.user_id)
        if first and attributed:
            first = replace(first, user_id=one.user_id)
        if one.user_id in erased:
            one = _without_text(one)
        if first is None:
            new.append(one)
        # An erasure closes its member before it reaches their text.
        elif one != (first := _without_text(first) if first.user_id in erased else first):
            differing = ", ".join(name for name in FIELDS if getattr(one, name) != getattr(first, name))
            message = f"Another decision has this id. They differ in: {differing}."
            outcomes.append(Outcome(error=IdempotencyConflict(message, field="external_id")))
            continue
        known[one.external_id] = one
        outcomes.append(Outcome(one.aggregate_id(), one.user_id, repeated=first is not None, attributed=attributed))
    return outcomes, new


def _without_text(decision: ExternalDecision) -> ExternalDecision:
    return replace(decision, reason=None, decided_by=None)


def _event(one: ExternalDecision, target_kind: str | None, moment: datetime) -> WorkflowEvent:
    own_id = one.aggregate_id()
    shared: dict[str, Any] = {
        name: getattr(one, name) for name in ("external_id", "decided_at", "rule", "reason", "user_id")
    } | {"external_decided_by": one.decided_by}
    payload = (
        events.SuspendedElsewhere(suspension_id=own_id, valid_to=one.ends_at, **shared)
        if one.action == SUSPEND
        else events.ActionTakenElsewhere(own_id, one.action, *one.target, target_kind=target_kind, **shared)
    )
    return WorkflowEvent(own_id, payload, operation_key("external", one.external_id), occurred_at=moment)
