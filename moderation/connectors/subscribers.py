"""Each decision about something that a connection brought becomes an enforcement. A job sends it."""

from typing import Any

from ledger import entities
from ledger.delivery.handlers import subscriber
from ledger.formats.ids import new_id
from ledger.reading import Event
from ledger.recorder import unit_of_work
from moderation.connectors import enforcements, links, queries
from moderation.connectors.models import Enforcement, FiledFlag
from moderation.connectors.records import FLAG
from moderation.models import Report


@subscriber("enforcement", event_types=[*queries.DECIDING, *queries.UNDOING, "report.resolved"])
@unit_of_work
def request_enforcement(event: Event) -> None:
    stored = event.stored
    if ":" not in f"{getattr(event.data, 'target_id', '')}{getattr(event.data, 'user_id', '')}":
        return
    if stored.aggregate_type == Report.aggregate_type:
        return _close_flags(stored.aggregate_id)
    decision: Any = entities.find_all([name := (stored.aggregate_type, stored.aggregate_id)])[name]
    target, undoing = queries.target_of(decision), stored.event_type in queries.UNDOING
    connection = links.connection_of(target[1])
    if not (connection and queries.is_for(connection, stored)) or entities.find(Enforcement, stored.event_id):
        return
    about = {"user_id": decision.user_id, "decision_id": decision.id, "undoing": undoing}
    enforcements.request(connection, stored.event_id, enforcements.kind_of(decision, undoing), target, **about)


def _close_flags(report_id: str) -> None:
    for flag_id in set(FiledFlag.objects.filter(report_id=report_id, closed=False).values_list("flag_id", flat=True)):
        filed = FiledFlag.objects.filter(flag_id=flag_id, closed=False)
        reports = [entities.get(Report, one.report_id) for one in filed if one.report_id]
        # A muted reporter's report has no case, and is never decided.
        if (connection := links.connection_of(flag_id)) and all(one.resolved_at or not one.case_id for one in reports):
            filed.update(closed=True)
            enforcements.request(connection, new_id(), "close_flag", (FLAG, flag_id), decision_id=report_id)
