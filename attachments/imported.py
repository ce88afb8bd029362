"""Telling whether a bundle may still hold more of an attachment's events."""

from datetime import timedelta

from django.utils import timezone

from attachments.models import Attachment
from ledger import heads, registry, store
from ledger.bundles.events import BundleImported
from ledger.models import EventKind, LogEntry

# After that, an interrupted import is taken to be abandoned.
RESUMED_WITHIN = timedelta(days=1)


def is_still_arriving(attachment: Attachment) -> bool:
    """An import commits in batches, and could not go on if an event were recorded here between two of them."""
    head = heads.of(attachment.aggregate_type, attachment.id)
    latest = next(store.history(head, head.version))[0] if head.version else None
    if latest is None or latest.origin is None or latest.created_at < timezone.now() - RESUMED_WITHIN:
        return False
    if latest.position is None:
        return True
    ending = EventKind.objects.filter(event_type=registry.by_payload[BundleImported].name).first()
    return ending is None or not LogEntry.objects.filter(kind=ending.id, position__gt=latest.position).exists()
