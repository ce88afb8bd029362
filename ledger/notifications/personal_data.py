"""An erased member's own notifications go with their keys. This adds the export."""

from collections.abc import Iterator

from django.utils.text import capfirst
from django.utils.translation import gettext, gettext_noop

from ledger import member_export, registry
from ledger.notifications.models import Notification


@member_export.section(
    "notifications", title=gettext_noop("Notifications"), order=60, presents=["ledger.member_notified"]
)
def notifications_of(member_id: str) -> Iterator[member_export.Item]:
    theirs = Notification.objects.filter(recipient_id=member_id).order_by("created_at", "id")
    for fields in theirs.values("id", "kind", "target_type", "target_id", "created_at", "read_at").iterator():
        noun = capfirst(gettext(registry.noun(str(fields["target_type"]))))
        about = f"{noun} {fields['target_id'] or member_export.ERASED}"
        kind = capfirst(gettext(str(fields["kind"]).replace("_", " ")))
        shown = {"at": fields["created_at"], "concerns": about, "read_at": fields["read_at"]}
        yield member_export.Item(dict(fields), heading=kind, shown=shown)
