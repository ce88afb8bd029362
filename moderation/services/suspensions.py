"""Suspending members. Whether one is suspended at a moment follows from all their suspensions and the clock."""

from datetime import datetime

from django.db import transaction
from django.db.models import Q, QuerySet

from ledger import entities, erasure
from ledger.db import locks
from ledger.errors import Invalid, InvalidTransition
from ledger.formats.ids import checked_member_id, new_id
from ledger.recorder import WorkflowEvent
from moderation import events
from moderation.models import Suspension
from moderation.models.decisions import NOT_ENDED
from moderation.queries import queue
from moderation.queries.targets import USER
from moderation.services import rules, step_writer
from moderation.services.rules import Grounds

EXPIRED_AT_ONCE = 500


@transaction.atomic
def suspend(
    *, user_id: str, reason: str, rule: str | None = None, valid_to: datetime | None = None, automated: bool = False
) -> Suspension:
    user_id, why = checked_member_id(user_id, "user_id"), rules.grounds(reason, rule, automated)
    locks.exclusive([locks.member(user_id)])
    moment = step_writer.now()
    suspended = suspending(user_id, why, moment, valid_to, case_id=queue.open_on(USER, [user_id]).get(user_id))
    step_writer.write([suspended], at=moment)
    return entities.get(Suspension, suspended.aggregate_id)


def suspending(
    user_id: str, why: Grounds, valid_from: datetime, valid_to: datetime | None, *, case_id: str | None = None
) -> WorkflowEvent:
    """The caller holds the member exclusively."""
    if valid_to is not None and valid_to <= valid_from:
        raise Invalid("Must be in the future.", field="valid_to")
    suspension_id = new_id()
    suspended = events.UserSuspended(
        suspension_id=suspension_id,
        user_id=user_id,
        valid_from=valid_from,
        valid_to=valid_to,
        reason=step_writer.about(user_id, why.reason),
        rule=why.rule.id,
        rule_version=why.rule.version,
        automated=why.automated,
        case_id=case_id,
    )
    return WorkflowEvent(suspension_id, suspended, f"user.suspended:{suspension_id}")


@transaction.atomic
def revoke(*, suspension_id: str, reason: str) -> Suspension:
    reason, suspension = step_writer.required(reason), lock(suspension_id)
    if (status := suspension.status_at(step_writer.now())) != Suspension.Status.ACTIVE:
        raise InvalidTransition(f"The suspension is already {status}.")
    record_revocation(suspension, reason)
    return entities.get(Suspension, suspension_id)


def lock(suspension_id: str) -> Suspension:
    locks.exclusive([locks.member(entities.get(Suspension, suspension_id).user_id)])
    return entities.lock(Suspension, suspension_id)


def record_revocation(suspension: Suspension, reason: str, *, appeal_id: str | None = None) -> None:
    period = (suspension.id, suspension.user_id, suspension.valid_from, suspension.valid_to)
    revoked = events.SuspensionRevoked(*period, step_writer.about(suspension.user_id, reason), appeal_id)
    step_writer.write([WorkflowEvent(suspension.id, revoked, f"user.suspension_revoked:{suspension.id}")])


@transaction.atomic
def record_expiries() -> int:
    """Record some of the suspensions that have run out, and say how many."""
    ran_out = Suspension.objects.filter(NOT_ENDED, valid_to__lte=step_writer.now()).order_by("valid_to")
    due = dict(ran_out.values_list("id", "user_id")[:EXPIRED_AT_ONCE])
    locks.shared(map(locks.member, due.values()))
    erased = erasure.erased_among(due.values())
    steps = []
    for one in entities.lock_all((Suspension, suspension_id) for suspension_id in due):
        if one and not (one.revoked_at or one.expiry_recorded):
            reason = None if one.user_id in erased else one.reason
            expired = events.SuspensionExpired(one.id, one.user_id, one.valid_from, one.valid_to, reason)
            steps.append(WorkflowEvent(one.id, expired, f"user.suspension_expired:{one.id}"))
    step_writer.write(steps)
    return len(steps)


def with_status(suspensions: QuerySet[Suspension], status: str, moment: datetime) -> QuerySet[Suspension]:
    """The query's twin of `Suspension.status_at`."""
    revoked, over = Q(revoked_at__lte=moment), Q(valid_to__lte=moment)
    return suspensions.filter({"revoked": revoked, "expired": over & ~revoked, "active": ~over & ~revoked}[status])


def is_suspended(member_id: str, moment: datetime) -> bool:
    begun = Suspension.objects.filter(user_id=member_id, valid_from__lte=moment)
    return with_status(begun, Suspension.Status.ACTIVE, moment).exists()
