"""Mail, as a carrier of messages."""

from email.utils import parseaddr
from smtplib import SMTPRecipientsRefused

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.message import sanitize_address

from ledger import entities
from ledger.delivery.retries import Refused
from ledger.errors import Invalid
from ledger.identity import merges
from ledger.identity.models import Member
from ledger.recorder import WorkflowEvent, record_steps
from moderation.member_pages import events, intake
from moderation.member_pages.messages import Carrier, Letter, Undeliverable, carriers
from moderation.member_pages.models import Notice, StaffAddress

# RFC 5321's replies for a mailbox that does not exist or cannot be.
NO_SUCH_MAILBOX = (501, 550, 551, 553)


def is_set_up() -> bool:
    return bool(settings.EMAIL_HOST)


def set_staff_address(*, staff_id: str, email: str | None) -> None:
    given, email = entities.find(StaffAddress, staff_id), intake.checked_email(email)
    if email != (given and given.email):
        record_steps(WorkflowEvent(staff_id, events.StaffAddressSet(staff_id, email)))


def address_of(recipient_id: str) -> str | None:
    """None if there is none, or if what the platform gave is not exactly one address."""
    if recipient_id.startswith("staff:"):
        known: list[StaffAddress | Notice | Member | None] = [entities.find(StaffAddress, recipient_id)]
    else:
        profiles = [entities.find(Member, each) for each in merges.accounts(recipient_id)]
        known = [*profiles, *entities.where(Notice.of_notifier, [recipient_id])]
    try:
        address = intake.checked_email(next((one.email.strip() for one in known if one and one.email), None))
        return address and sanitize_address(address, "utf-8")
    except (Invalid, ValueError):
        return None


def send(recipient_id: str, letter: Letter) -> None:
    headers = {
        # The same on a retry, so that a mailbox can drop a second copy.
        "Message-ID": f"<{letter.id}@{parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition('@')[2]}>",
        "Auto-Submitted": "auto-generated",
    }
    try:
        EmailMessage(letter.subject, letter.text, to=[str(address_of(recipient_id))], headers=headers).send()
    except SMTPRecipientsRefused as error:
        ((code, reply),) = error.recipients.values()
        # 5.7.x, and a refusal to relay, are about us and not about the address.
        if code in NO_SUCH_MAILBOX and not reply.startswith(b"5.7.") and b"relay" not in reply.lower():
            raise Undeliverable from None
        raise Refused(f"The mail server answered {code} to the recipient.") from None
    except OSError as error:
        # The server's own words may quote the address.
        raise Refused(f"Mailing failed with {getattr(error, 'smtp_code', type(error).__name__)}.") from None


carriers.add("mail", Carrier(lambda recipient_id: is_set_up() and bool(address_of(recipient_id)), send), order=90)
