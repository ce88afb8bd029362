"""Suspending members. Whether one is suspended at a moment follows from all their suspensions and the clock."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from ledger import entities, erasure
from ledger.errors import Invalid, InvalidTransition
from ledger.formats.ids import checked_member_id, new_id, required
from ledger.identity import merges
from ledger.identity.events import USER
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.runtime import context
from moderation import events
from moderation.models import Case, Suspension
from moderation.models.decisions import NOT_ENDED
from moderation.queries import queue, targets
from moderation.services import rules
from moderation.services.rules import Grounds

EXPIRED_AT_ONCE = 500


@unit_of_work
def suspend(
    *, user_id: str, reason: str, rule: str | None = None, valid_to: datetime | None = None, automated: bool = False
) -> Suspension:
    user_id, why = checked_member_id(user_id, "user_id"), rules.grounds(reason, rule, automated)
    (member,) = targets.lock([(USER, user_id)], exclusively=True)
    moment, case = context.now(), queue.open_on([member.name]).get(member.name)
    return record_steps(suspending(user_id, why, moment, valid_to, case=case), at=moment)


def suspending(
    user_id: str,
    why: Grounds,
    valid_from: datetime,
    valid_to: datetime | None,
    *,
    case: Case | None = None,
    batch_id: str | None = None,
) -> WorkflowEvent:
    """Build the event that suspends a member. The caller holds the member's guard exclusively."""
    if valid_to is not None and valid_to <= valid_from:
        raise Invalid("Must be in the future.", field="valid_to")
    # The platform enforces it on the account that the member uses now.
    suspension_id, user_id = new_id(), merges.accounts(user_id)[0]
    suspended = events.UserSuspended(
        suspension_id=suspension_id,
        user_id=user_id,
        valid_from=valid_from,
        valid_to=valid_to,
        reason=erasure.unless_erased(user_id, why.reason),
        **why.fields(case),
        batch_id=batch_id,
    )
    return WorkflowEvent(suspension_id, suspended, f"user.suspended:{suspension_id}")


@unit_of_work
def revoke(*, suspension_id: str, reason: str) -> Suspension:
    reason, suspension = required(reason), entities.lock(Suspension, suspension_id, exclusively=True)
    if (status := suspension.status_at(context.now())) != Suspension.Status.ACTIVE:
        raise InvalidTransition(f"The suspension is already {status}.")
    record_revocation(suspension, reason)
    return entities.get(Suspension, suspension_id)


def record_revocation(suspension: Suspension, reason: str, *, appeal_id: str | None = None) -> None:
    period = (suspension.id, suspension.user_id, suspension.valid_from, suspension.valid_to)
    revoked = events.SuspensionRevoked(*period, erasure.unless_erased(suspension.user_id, reason), appeal_id)
    record_steps(WorkflowEvent(suspension.id, revoked, f"user.suspension_revoked:{suspension.id}"))


@unit_of_work
def record_expiries() -> int:
    """Record some of the suspensions that have run out, and say how many."""
    ran_out = Suspension.objects.filter(NOT_ENDED, valid_to__lte=context.now()).order_by("valid_to")
    due = dict(ran_out.values_list("id", "user_id")[:EXPIRED_AT_ONCE])
    erased = erasure.erased_among(due.values())
    steps = []
    for one in entities.lock_all((Suspension, suspension_id) for suspension_id in due):
        if one and not (one.revoked_at or one.expiry_recorded):
            reason = None if one.user_id in erased else one.reason
            expired = events.SuspensionExpired(one.id, one.user_id, one.valid_from, one.valid_to, reason)
            steps.append(WorkflowEvent(one.id, expired, f"user.suspension_expired:{one.id}"))
    record_steps(*steps)
    return len(steps)


def of_people(member_ids: Iterable[str | None]) -> dict[str, list[Suspension]]:
    """For each member, every suspension of any of their accounts."""
    people, found = merges.accounts_of(member_ids), defaultdict(list)
    for suspension in entities.where(Suspension.of_member, {each for some in people.values() for each in some}):
        found[suspension.user_id].append(suspension)
    return {member_id: [one for each in accounts for one in found[each]] for member_id, accounts in people.items()}


def is_suspended(member_id: str, moment: datetime) -> bool:
    return any(each.covers(moment) for each in of_people([member_id])[member_id])
