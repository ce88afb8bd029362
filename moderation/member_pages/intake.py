"""Taking a notice, as Article 16 of the EU Digital Services Act describes it.

Each notifier is a person of their own. Their e-mail address is unproved, so it never joins two notices.
"""

from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils.translation import gettext as _

from ledger.errors import Invalid
from ledger.formats.ids import new_id, required
from ledger.identity import languages
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.runtime.conf import options
from moderation import categories
from moderation.content.events import ITEM
from moderation.member_pages import addresses, events
from moderation.member_pages.models import Notice
from moderation.services import reports

NOTIFIER_PREFIX = "notifier:"
STAND_IN_KIND = "web address"


@unit_of_work
def give_notice(
    *,
    url: str,
    explanation: str,
    category: str,
    good_faith: bool,
    name: str | None = None,
    email: str | None = None,
    target_type: str | None = None,
    target_id: str | None = None,
    language: str | None = None,
) -> Notice:
    url, category = addresses.checked(url), categories.checked(category)
    explanation = required(explanation, "explanation")
    if not good_faith:
        raise Invalid(_("Confirm that you believe the notice to be accurate and complete."), field="good_faith")
    for field in missing_details(category, name=name, email=email):
        raise Invalid(_("Only a notice of child abuse may leave this out."), field=field)
    if (target_type is None) != (target_id is None):
        raise Invalid("Give both `target_type` and `target_id`, or neither.", field="target_id")
    email = checked_email(email)
    known = (target_type, target_id) if target_type and target_id else addresses.public_content_at(url)
    target = known or addresses.stand_in_for(url)
    # The whole address stays the notifier's, and is erased with them.
    content = None if target else {"kind": STAND_IN_KIND, "fields": {"site": urlsplit(url).hostname}}
    target, notifier_id = target or (ITEM, f"address:{new_id()}"), NOTIFIER_PREFIX + new_id()
    report = reports.file_report(
        target_type=target[0],
        target_id=target[1],
        reporter_id=notifier_id,
        reason=category.removeprefix(categories.PREFIX).lower(),
        details=explanation,
        category=category,
        source="notice",
        content=content,
    )
    language = languages.supported(language) or options.language
    received = events.NoticeReceived(
        notifier_id, url, category, language, *target, str(report.case_id), bool(known), name or None, email
    )
    return record_steps(WorkflowEvent(report.id, received, actor_id=notifier_id))


def missing_details(category: str | None, **given: str | None) -> list[str]:
    return [] if category == categories.PROTECTION_OF_MINORS else [name for name in given if not given[name]]


def checked_email(email: str | None) -> str | None:
    try:
        if email:
            validate_email(email)
    except ValidationError as error:
        raise Invalid(error.messages[0], field="email") from None
    return email or None
