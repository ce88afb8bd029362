"""An erased member's own notifications go with their keys. This adds the export."""

from collections.abc import Iterator

from ledger import member_export
from ledger.notifications.models import Notification


@member_export.section("notifications", title="Notifications", order=80)
def notifications_of(member_id: str) -> Iterator[member_export.Item]:
    theirs = Notification.objects.filter(recipient_id=member_id).order_by("created_at", "id")
    for fields in theirs.values("id", "kind", "target_type", "target_id", "created_at", "read_at").iterator():
        yield member_export.Item(dict(fields))
