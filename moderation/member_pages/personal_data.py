"""A notifier's export."""

from collections.abc import Iterator

from django.utils.translation import gettext_noop

from ledger import entities
from ledger.member_export import Item, readable, section
from moderation import categories
from moderation.member_pages.models import Notice


@section("notices", title=gettext_noop("Notices that you gave"), order=39, presents=["moderation.notice_received"])
def notices_given(member_id: str) -> Iterator[Item]:
    """Without the target, which would tell a stranger whether the ledger knows an address."""
    for notice in entities.where(Notice.of_notifier, [member_id]):
        fields = {name: getattr(notice, name) for name in ("id", "created_at", "url", "name", "email", "category")}
        label = str(categories.CATEGORIES.get(notice.category, notice.category))
        yield Item(fields, shown=readable(fields, "id") | {"category": label})
