"""A notifier has no profile, so their name and language come from their notice."""

from collections.abc import Collection

from ledger import entities
from ledger.access import Principal
from ledger.admin import names
from ledger.erasure.statistics import looked_up
from ledger.identity import languages
from moderation.member_pages.intake import NOTIFIER_PREFIX
from moderation.member_pages.models import Notice
from moderation.member_pages.permissions import READ_NOTICES


@languages.sources.register
def language_of_notifier(member_id: str) -> str | None:
    return next((notice.language for notice in entities.where(Notice.of_notifier, [member_id])), None)


@names.sources.register
def names_of_notifiers(actor_ids: Collection[str], reader: Principal) -> dict[str, str]:
    ids = [each for each in actor_ids if each.startswith(NOTIFIER_PREFIX)]
    notices = Notice.objects.filter(notifier_id__in=ids) if ids and reader.has_perm(READ_NOTICES) else ()
    # Anybody can type any name, so it must not pass for a member's or a colleague's.
    return {one.notifier_id: f"Notifier “{one.name}”" if one.name else "A notifier" for one in notices}


@names.finders.register
def notifiers_with_address(text: str, limit: int) -> list[str]:
    """A privacy officer who gets a request by mail knows only the address."""
    found = Notice.objects.filter(email__iexact=text).values_list("notifier_id", flat=True)
    return looked_up(found, limit) if "@" in text else []
