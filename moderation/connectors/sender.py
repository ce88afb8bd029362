"""The job that carries out a connection's enforcements. The job runner does the waiting and the retrying."""

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from ledger import db, entities, erasure
from ledger.jobs import runner
from ledger.jobs.models import Job
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from moderation.connectors import enforcements, events, instructions, links
from moderation.connectors.interface import AlreadySo, Manual, Platform
from moderation.connectors.models import Attempt, Connection, Enforcement, Link
from moderation.connectors.records import Ref
from moderation.connectors.session import Down, Rejected, Stuck, Trouble
from moderation.queries import statements

Status = Enforcement.Status
# After so many failures while the platform answers other requests, it is left to a person.
MOST_TRIES = 6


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
            _record(one, _send(one, _attempt_at(one, link), connection, platform, job))
        job.done += 1
    return False


def _attempt_at(one: Enforcement, link: Link) -> Attempt:
    attempt = Attempt.objects.filter(enforcement_id=one.id).first()
    if attempt is None and link.restored_at:
        # The backup may hold the decision and not yet its enforcement.
        cause = (one.decision_id and not one.undoing and statements.find(one.decision_id)) or one
        return Attempt(one.id, may_have_acted=cause.created_at < link.restored_at)
    return attempt or Attempt(one.id)


def _send(
    one: Enforcement, attempt: Attempt, connection: Connection, platform: Platform, job: Job
) -> events.EnforcementAnswered:
    instruction = instructions.of(one, connection, again=attempt.may_have_acted and not attempt.cleared)
    is_first = not attempt.may_have_acted
    _store(Attempt(one.id, attempt.count, may_have_acted=True))
    try:
        with links.calling(platform, runner.keeping_lease(job)):
            outcome = platform.enforce(instruction)
    except Rejected as refusal:
        _note(attempt, platform)
        return events.EnforcementAnswered("failed", str(refusal), refusal.answer or None, instruction.url)
    except Trouble as trouble:
        _note(attempt, platform)
        if not isinstance(trouble, Down):
            raise
        platform.require_access()
        attempt.count += 1
        _store(attempt)
        if attempt.count < MOST_TRIES:
            raise Stuck(trouble.retry_after or links.delay(attempt.count)) from None
        summary = f"The platform answers other requests, but failed at this {MOST_TRIES} times. {trouble.reason}"
        return events.EnforcementAnswered("failed", summary, url=instruction.url)
    if isinstance(outcome, Manual):
        _note(attempt, platform)
        return events.EnforcementAnswered("manual", outcome.text, url=outcome.url or instruction.url)
    return events.EnforcementAnswered("enforced", already_so=is_first and isinstance(outcome, AlreadySo))


def _note(attempt: Attempt, platform: Platform) -> None:
    if platform.http.has_written:
        attempt.may_have_acted, attempt.cleared = True, False
    _store(attempt)


def _store(attempt: Attempt) -> None:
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
    if answered.status == "enforced":
        Attempt.objects.filter(enforcement_id=one.id).delete()
    if one.kind == "unsuspend" or (one.kind, answered.status) == ("restore", "manual"):
        # The platform's own suspension may be left, or the content be gone for good.
        links.want(one.connection, [Ref(one.target_type, one.target_id.partition(":")[2])])
