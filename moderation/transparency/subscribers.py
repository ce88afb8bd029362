"""Sends each statement once. After a lost answer it is sent again, and the database knows it by its `puid`."""

from contextlib import closing
from typing import Any

from ledger import db, entities
from ledger.delivery.handlers import subscriber
from ledger.formats import limits
from ledger.reading import Event
from ledger.recorder import WorkflowEvent, record_steps
from moderation import events as moderation
from moderation.transparency import events
from moderation.transparency.database import link, statements
from moderation.transparency.database.client import STATEMENTS_AT_ONCE, Client, Trouble
from moderation.transparency.database.status import SUBSCRIBER
from moderation.transparency.models import Link, Submission

RETRIED = "moderation.submission_retried"


@subscriber(SUBSCRIBER, event_types=["moderation_action.taken", "user.suspended", RETRIED], batch=True)
def submit_statements(batch: list[Event]) -> None:
    database: Any = link.sending()
    if not database:
        return
    stored = [event.stored for event in batch]
    due = [one.aggregate_id for one in stored if one.created_at >= database.sending_since or one.event_type == RETRIED]
    if not (decisions := _unsent(due)):
        return
    token, salt = link.token_and_salt()
    puids = {one.id: link.puid_of(one.id, salt) for one in decisions}
    made = [body | {"puid": puid} for body, puid in zip(statements.of(decisions), puids.values(), strict=True)]
    causes: dict[str, str] = {}
    try:
        with closing(Client(database.url, token)) as client:
            for page in limits.in_pages(made, most=STATEMENTS_AT_ONCE):
                causes |= client.submit(list(page))
    except Trouble as trouble:
        # This transaction is about to roll back.
        with db.separate_connection():
            Link.objects.update(trouble=str(trouble))
        raise
    Link.objects.exclude(trouble="").update(trouble="")
    record_steps(*(WorkflowEvent(decision_id, _outcome(puid, causes)) for decision_id, puid in puids.items()))


def _unsent(decision_ids: list[str]) -> list[statements.Decision]:
    types = (moderation.ACTION, moderation.SUSPENSION, events.SUBMISSION)
    found: dict[Any, Any] = entities.find_all((each, one) for one in decision_ids for each in types)
    unsent = []
    for one in dict.fromkeys(decision_ids):
        action, suspension, submission = (found.get((each, one)) for each in types)
        is_due = not submission or submission.status == Submission.Status.RETRYING
        if is_due and (decision := action or suspension) and statements.is_for_database(decision):
            unsent.append(decision)
    return unsent


def _outcome(puid: str, causes: dict[str, str]) -> events.SubmissionRefused | events.SubmissionAccepted:
    return events.SubmissionRefused(puid, causes[puid]) if puid in causes else events.SubmissionAccepted(puid)
