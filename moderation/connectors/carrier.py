"""A connection tells its members on their own platform, in place of mail."""

from contextlib import closing

from ledger import entities
from ledger.delivery.retries import Refused
from moderation.connectors import enforcements, links, queries
from moderation.connectors.interface import Platform
from moderation.connectors.models import Connection, Enforcement
from moderation.connectors.records import USER
from moderation.connectors.session import Rejected, Trouble
from moderation.member_pages.messages import Carrier, Letter, Undeliverable, carriers
from moderation.member_pages.models import Message
from moderation.models import Action
from moderation.queries import statements
from moderation.services import appeals


def reaches(member_id: str) -> bool:
    """A suspended member may be unable to log in and read it."""
    connection = links.connection_of(member_id)
    can_tell = connection is not None and connection.module.tell is not Platform.tell
    return can_tell and not enforcements.running_suspensions(member_id)


def send(member_id: str, letter: Letter) -> None:
    if (link := links.find(member_id.partition(":")[0])) is None:
        raise Undeliverable
    if _came_as_a_warning(letter):
        return
    opened = links.opened(link)
    # Waiting for a platform that is known to be down would hold up everybody else's messages.
    if link.trouble or opened.connection.status != Connection.Status.ACTIVE:
        raise Refused(f"The connection {link.name} is paused or in trouble.")
    platform = opened.platform()
    try:
        with closing(platform.http), links.calling(platform):
            platform.tell(opened.connection.ref_of(USER, member_id).id, letter)
    except Rejected:
        raise Undeliverable from None
    except Trouble as trouble:
        raise Refused(str(trouble)) from None


def _came_as_a_warning(letter: Letter) -> bool:
    """A warning is enforced by a message with the statement and its link, so a letter would only repeat it."""
    message = entities.get(Message, letter.id)
    if not (first := message.kind == "decision" and statements.find(message.about_id)):
        return False
    together = [one for one in (first, *appeals.decided_with(first)) if one.is_sanction]
    if any(one.action != Action.Kind.WARN for one in together):
        return False
    statuses = set(map(queries.status_of, together))
    if Enforcement.Status.PENDING in statuses:
        raise Refused("The warning that tells the member has yet to reach the platform.")
    return statuses == {Enforcement.Status.ENFORCED}


carriers.add("the connection", Carrier(reaches, send))
