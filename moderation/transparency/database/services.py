"""What operators do about the Transparency Database. Each act is recorded."""

import re
import secrets
from contextlib import closing, suppress
from ipaddress import ip_address

from ledger import entities
from ledger.delivery import cursor
from ledger.delivery import services as delivery
from ledger.delivery.http.addresses import Url
from ledger.delivery.models import Subscriber
from ledger.errors import Invalid, InvalidTransition
from ledger.log import tree
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from moderation.transparency import events
from moderation.transparency.database import link
from moderation.transparency.database.client import Client, TokenRefused, Trouble
from moderation.transparency.database.status import SUBSCRIBER, now
from moderation.transparency.models import Database, Link, Submission


def start(*, url: str, token: str) -> Database:
    """Send the statements of decisions from now on. Called again, it replaces the address and the token."""
    url, trouble = _checked_url(url), ""
    if not re.fullmatch(r"[!-~]+", token):
        raise Invalid("Must be the token alone, with no spaces.", field="token")
    try:
        with closing(Client(url, token)) as client:
            client.has(secrets.token_hex(16))
    except TokenRefused as refusal:
        raise Invalid(str(refusal), field="token") from None
    except Trouble as error:
        trouble = str(error)
    return _start(url, token, trouble)


@unit_of_work
def _start(url: str, token: str, trouble: str) -> Database:
    if _wait_for_sender() and link.sending():
        delivery.retry_all(subscriber_id=SUBSCRIBER)
    database = record_steps(WorkflowEvent(Database.ID, events.SubmittingStarted(url)))
    link.store(token, trouble)
    return database


@unit_of_work
def stop() -> Database:
    _wait_for_sender()
    database = entities.lock_or_none(Database, Database.ID)
    if not (database and database.sending_since):
        raise InvalidTransition("No statements are being sent.")
    Link.objects.update(encrypted_token="", trouble="")
    # With nothing to send them, these would be on no list.
    waiting = Submission.objects.filter(status=Submission.Status.RETRYING)
    refused = [WorkflowEvent(one.id, events.SubmissionRefused(one.puid, one.cause)) for one in waiting]
    return record_steps(WorkflowEvent(Database.ID, events.SubmittingStopped(now().backlog)), *refused)


def pause_after_restore() -> str | None:
    """A restored copy may be a rehearsal, or older than a stop, and what it sends cannot be withdrawn."""
    if not link.sending():
        return None
    cursor.enrol_handlers(tree.size())
    if not now().paused:
        delivery.pause(subscriber_id=SUBSCRIBER)
    return f"No statement goes to the Transparency Database until you resume the subscriber {SUBSCRIBER}."


@unit_of_work
def retry(*, decision_id: str) -> Submission:
    _lock_refused(decision_id)
    if not link.sending():
        raise InvalidTransition("No statements are being sent. Set up the database first.")
    return record_steps(WorkflowEvent(decision_id, events.SubmissionRetried()))


@unit_of_work
def abandon(*, decision_id: str) -> Submission:
    _lock_refused(decision_id)
    return record_steps(WorkflowEvent(decision_id, events.SubmissionAbandoned()))


def _lock_refused(decision_id: str) -> None:
    if (status := entities.lock(Submission, decision_id).status) != Submission.Status.REFUSED:
        raise InvalidTransition(f"The statement is not waiting: it is {status}.")


def _wait_for_sender() -> bool:
    """Let a batch in flight end, so that none goes out under the old setting. Gives whether there is a sender yet."""
    return bool(Subscriber.objects.select_for_update(no_key=True).filter(id=SUBSCRIBER))


def _checked_url(text: str) -> str:
    url = Url.parse(text)
    if url.authorization or "?" in url.target:
        raise Invalid("Must have no user name, password or query.", field="url")
    is_local = url.host == "localhost"
    with suppress(ValueError):
        is_local = ip_address(url.host).is_private
    if url.scheme != "https" and not is_local:
        raise Invalid("Must start with https://, since the token goes with every request.", field="url")
    return url.origin + re.sub(r"(/api/v1(/statements?)?)?/*$", "", url.target, count=1)
