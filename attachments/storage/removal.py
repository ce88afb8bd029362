"""Removing a deleted file's bytes. The event of its deletion has committed by then."""

from django.db import transaction

from attachments import events
from attachments.models import Attachment
from attachments.storage import files
from ledger import entities
from ledger.errors import Unavailable
from ledger.jobs import runner
from ledger.recorder import WorkflowEvent, record
from ledger.runtime import context, file_storage

REMOVER = "system:storage"
OUTCOME = "removed now, or as soon as nothing needs them"


@transaction.atomic
def remove_bytes(*, attachment_id: str) -> str:
    """Remove the bytes unless they must be kept. It is safe to run again after a crash.

    Operators read the answer and may not know of holds, so it is the same whether or not the bytes went.
    """
    entities.lock(Attachment, attachment_id)
    attachment = entities.from_events(Attachment, attachment_id)
    if attachment is None or not attachment.deleted:
        return "kept: the ledger records no deletion"
    # A running backup's snapshot may be older than the deletion, so it may still have to copy the bytes.
    if attachment.stored and runner.is_running("backup"):
        raise Unavailable("It waits for a backup to finish.")
    if attachment.stored and not attachment.must_be_kept():
        file_storage.remove(files.key_of(attachment_id), files.thumbnail_key_of(attachment_id))
        with context.acting(actor_id=REMOVER, recorded_by=REMOVER):
            record(WorkflowEvent(attachment_id, events.BytesRemoved(attachment_id)))
    return OUTCOME
