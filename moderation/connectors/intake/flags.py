"""A platform's flags become reports, once each. A case whose flags were all closed there is closed here."""

from collections.abc import Sequence

from django.db import IntegrityError, transaction

from ledger import db, entities, erasure
from ledger.errors import NotFound
from ledger.formats.ids import operation_key
from ledger.recorder import record_steps
from ledger.runtime import context
from moderation.connectors.intake.batch import Batch, storable
from moderation.connectors.models import FiledFlag
from moderation.connectors.records import USER, Flag, FlagClosed
from moderation.models import Case, Report
from moderation.queries import targets
from moderation.services import cases, reports

CHARACTERS = 10_000


def take(batch: Batch, found: Sequence[Flag]) -> None:
    ours = batch.connection.ours
    by_key = {
        operation_key("flag", ours(one.id), *one.target, one.reporter_id, str(one.at.timestamp())): one for one in found
    }
    filed = FiledFlag.objects.in_bulk(by_key) if by_key else {}
    for key, one in by_key.items():
        if key not in filed and not one.outcome:
            _file(batch, key, one)
        elif key in filed and one.outcome and FiledFlag.objects.filter(key=key, closed=False).update(closed=True):
            _close_case(batch, filed[key].report_id, one.outcome)


def take_closed(batch: Batch, found: Sequence[FlagClosed]) -> None:
    flag_ids = [batch.connection.ours(one.id) for one in found]
    for filed in FiledFlag.objects.filter(flag_id__in=flag_ids, closed=False) if flag_ids else ():
        if FiledFlag.objects.filter(key=filed.key, closed=False).update(closed=True):
            _close_case(batch, filed.report_id, "closed")


def _file(batch: Batch, key: str, flag: Flag) -> None:
    ours = batch.connection.ours
    if flag.target in batch.left_out or erasure.is_member_erased(ours(flag.reporter_id)):
        return _note(key, ours(flag.id), None)
    if flag.target.type != USER and not batch.states([flag.target]):
        # It is not noted, so it can still come in with its target.
        return batch.refuse(flag.target, NotFound("It was flagged, and the platform did not give it."))
    with context.acting(recorded_by=batch.recorder_of(flag.at)):
        report = reports.file_report(
            target_type=flag.target.type,
            target_id=ours(flag.target.id),
            reporter_id=ours(flag.reporter_id),
            reason=storable(flag.reason.strip()[:CHARACTERS]) or "other",
            details=flag.details and storable(flag.details[:CHARACTERS]),
            occurred_at=min(flag.at, batch.now),
            rate_limited=False,
        )
    batch.changed = True
    return _note(key, ours(flag.id), report.id)


def _note(key: str, flag_id: str, report_id: str | None) -> None:
    try:
        with transaction.atomic():
            FiledFlag.objects.create(key=key, flag_id=flag_id, report_id=report_id)
    except IntegrityError:
        # Another writer has just filed it.
        raise db.LostRace from None


def _close_case(batch: Batch, report_id: str | None, outcome: str) -> None:
    if not (report_id and (report := entities.get(Report, report_id)).case_id):
        return
    targets.lock([report.about()])
    case = entities.lock(Case, report.case_id)
    ids = {one.id for one in entities.where(Report.in_case, [case.id])}
    flags = list(FiledFlag.objects.filter(report_id__in=ids))
    all_closed = {one.report_id for one in flags} == ids and all(one.closed for one in flags)
    # A moderator decides a case that is claimed, escalated or urgent.
    if all_closed and case.status == Case.Status.OPEN and not (case.escalated or case.urgency):
        record_steps(*cases.closing([case], outcome, [], context.now()))
        batch.changed = True
