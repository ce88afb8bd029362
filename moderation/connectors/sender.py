"""The job that carries out a connection's enforcements. The job runner does the waiting and the retrying."""

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from ledger import db, entities, erasure
from ledger.jobs import runner
from ledger.jobs.models import Job
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from moderation.connectors import enforcements, events, links, orders
from moderation.connectors.interface import Platform
from moderation.connectors.models import Attempt, Connection, Enforcement
from moderation.connectors.session import Limited, Rejected, Trouble

Status = Enforcement.Status


def pending(name: str) -> QuerySet[Enforcement]:
    return Enforcement.objects.filter(connection=name, status=Status.PENDING)


def send_next(job: Job) -> bool:
    link = links.find(job.params["name"])
    if link is None or (connection := links.opened(link).connection).status != Connection.Status.ACTIVE:
        return True
    # The least tried goes first, so that one which always breaks the platform holds up no other.
    tries = Attempt.objects.filter(enforcement_id=OuterRef("id")).values("count")
    row = pending(link.name).order_by(Coalesce(Subquery(tries), 0), "id").first()
    if row is None:
        return True
    one = entities.get(Enforcement, row.id)
    if one.status != Status.PENDING:
        entities.restore_where(Enforcement.on_target, [(one.target_type, one.target_id)])
    elif not enforcements.is_called_for(one):
        enforcements.drop([one])
    else:
        with links.in_a_job(link) as platform:
            _record(one, _send(one, connection, platform, job))
        job.done += 1
    return False


def _send(one: Enforcement, connection: Connection, platform: Platform, job: Job) -> events.EnforcementAnswered:
    attempt = Attempt.objects.filter(enforcement_id=one.id).first() or Attempt(one.id)
    order = orders.of(one, connection, again=attempt.may_have_acted)
    _store(attempt, may_have_acted=True)
    try:
        with links.calling(platform, runner.keeping_lease(job)):
            manual = platform.enforce(order)
    except Rejected as refusal:
        return events.EnforcementAnswered("failed", str(refusal), refusal.answer or None, order.url)
    except Trouble as trouble:
        attempt.count += not isinstance(trouble, Limited)
        _store(attempt, may_have_acted=order.again or platform.http.has_written)
        raise
    if manual:
        return events.EnforcementAnswered("manual", manual.instruction, url=manual.url or order.url)
    return events.EnforcementAnswered("enforced")


def _store(attempt: Attempt, *, may_have_acted: bool) -> None:
    attempt.may_have_acted = may_have_acted
    with db.separate_connection():
        attempt.save()


@unit_of_work
def _record(one: Enforcement, answered: events.EnforcementAnswered) -> None:
    # With no member to erase it with, an answer that might quote one is not kept.
    if one.user_id is None:
        answered.answer = None
    elif erasure.is_member_erased(one.user_id):
        answered.answer = answered.url = None
    was_dropped = entities.lock(Enforcement, one.id).status == Status.DROPPED
    if not was_dropped or answered.status == "enforced":
        record_steps(WorkflowEvent(one.id, answered))
    Attempt.objects.filter(enforcement_id=one.id).delete()
