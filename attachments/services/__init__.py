"""What the platform and moderators do to attachments."""

import unicodedata
from contextlib import suppress
from datetime import datetime
from io import SEEK_END
from typing import IO, Any

from django.db import transaction

from attachments import events
from attachments.formats import images, media_types
from attachments.models import Attachment, BlockedHash, Status
from attachments.storage import files
from ledger import aggregates, entities, erasure, registry
from ledger.errors import Invalid, InvalidTransition, TooLarge
from ledger.formats import limits
from ledger.formats.ids import checked_id, checked_member_id, new_id, required
from ledger.jobs import services as jobs
from ledger.recorder import Receipt, WorkflowEvent, record, record_steps, unit_of_work
from ledger.runtime import context, file_storage
from ledger.runtime.conf import options

FILE_BYTES = 25 * limits.MIB
NAME_CHARACTERS = 255
SCAN, SCAN_COPIES, REMOVE = "attachment_scan", "attachment_copies", "attachment_removal"
# Overrides and isolates, which can make "gnp.exe" read as "exe.png".
_REORDERING = ("LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI")


class FileTooLarge(TooLarge):
    """An attachment holds at most 25 MiB."""


@transaction.atomic
def upload(
    *,
    file: IO[bytes],
    file_name: str,
    owner_user_id: str,
    post_id: str | None = None,
    item_id: str | None = None,
    occurred_at: datetime | None = None,
    observed: bool = False,
) -> Attachment:
    """Store the file, then record it. A crash in between leaves bytes that nothing serves, for the sweep."""
    owner_user_id = checked_member_id(owner_user_id, "owner_user_id")
    post_id = None if post_id is None else checked_id(post_id, "post_id")
    if post_id and item_id:
        raise Invalid("A file belongs to a post or to an item, not to both.", field="item_id")
    byte_size, media_type = _admit(file)
    attachment_id = new_id()
    uploaded = events.Uploaded(
        attachment_id=attachment_id,
        owner_user_id=owner_user_id,
        byte_size=byte_size,
        media_type=media_type,
        object_key=files.key_of(attachment_id),
        file_name=plain_name(file_name),
        sha256=files.sha256_of(file),
        post_id=post_id,
        thread_id=_thread_of(post_id),
        item_id=item_id,
    )
    key = f"attachment.uploaded:{attachment_id}"
    try:
        file_storage.save(uploaded.object_key, file)
        (receipt,) = record(
            WorkflowEvent(
                attachment_id, uploaded, key, actor_id=owner_user_id, occurred_at=occurred_at, observed=observed
            )
        )
        _follow(receipt, SCAN, attachment_id=attachment_id)
        return entities.get(Attachment, attachment_id)
    except Exception:
        # Safe here, because the transaction will roll back. After a failed commit the event may exist, so bytes stay.
        with suppress(file_storage.StorageUnavailable):
            file_storage.remove(uploaded.object_key)
        raise


@unit_of_work
def quarantine(*, attachment_id: str, reason: str) -> Attachment:
    attachment = _lock_present(attachment_id)
    if attachment.status == Status.QUARANTINED:
        raise InvalidTransition("The file is already in quarantine.")
    record_steps(WorkflowEvent(attachment_id, quarantined(attachment, attachment.scan_status, required(reason))))
    return decide_on_quarantine(attachment, reason, automated=False)


def decide_on_quarantine(attachment: Attachment, reason: str, *, automated: bool) -> Attachment:
    """Record it as a decision too, which gives its owner a statement of reasons and an appeal."""
    for record_decision in aggregates.on_withheld:
        record_decision(attachment, reason, automated)
    return entities.get(Attachment, attachment.id)


@unit_of_work
def release(*, attachment_id: str, reason: str) -> Attachment:
    """A file that has yet to be scanned goes back to pending."""
    attachment = _lock_quarantined(attachment_id)
    record_steps(
        WorkflowEvent(attachment_id, events.Released(attachment_id, _unless_erased(attachment, required(reason))))
    )
    for undo_decision in aggregates.on_given_back if attachment.quarantine_action_id else ():
        undo_decision(str(attachment.quarantine_action_id), reason)
    return entities.get(Attachment, attachment_id)


@unit_of_work
def rescan(*, attachment_id: str) -> Attachment:
    attachment = _lock_present(attachment_id)
    jobs.start(SCAN, attachment_id=attachment_id, again=True)
    return attachment


@unit_of_work
def block_hash(*, attachment_id: str) -> Attachment:
    """Quarantine every file with the same bytes, stored or yet to come."""
    attachment = _lock_quarantined(attachment_id)
    sha256 = str(attachment.sha256)
    listed = entities.lock_or_none(BlockedHash, sha256)
    if not (listed and listed.blocked):
        (receipt,) = record(WorkflowEvent(sha256, events.HashBlocked(attachment_id)))
        _follow(receipt, SCAN_COPIES, sha256=sha256)
    return attachment


@unit_of_work
def unblock_hash(*, sha256: str) -> None:
    if not entities.lock(BlockedHash, sha256).blocked:
        raise InvalidTransition("The hash is not blocked.")
    record(WorkflowEvent(sha256, events.HashUnblocked()))


@unit_of_work
def delete(*, attachment_id: str, reason: str | None = None) -> Attachment:
    """Stop serving the file now, and have a job remove it. Deleting it again changes nothing."""
    attachment = entities.lock(Attachment, attachment_id)
    if not attachment.deleted:
        deleted = events.Deleted(attachment_id, _unless_erased(attachment, reason))
        (receipt,) = record(WorkflowEvent(attachment_id, deleted, f"attachment.deleted:{attachment_id}"))
        _follow(receipt, REMOVE, attachment_id=attachment_id)
    return entities.get(Attachment, attachment_id)


def quarantined(attachment: Attachment, scan_status: Any, reason: str | None) -> events.Quarantined:
    return events.Quarantined(attachment.id, scan_status, _unless_erased(attachment, reason))


def plain_name(file_name: str) -> str:
    """The name without folders or control characters, shortened in the middle so as to keep its extension."""
    name = "".join(
        character
        for character in file_name.replace("\\", "/").rpartition("/")[2]
        if unicodedata.category(character) not in ("Cc", "Cs", "Zl", "Zp")
        and unicodedata.bidirectional(character) not in _REORDERING
    ).strip()
    if len(name) > NAME_CHARACTERS:
        name = name[: NAME_CHARACTERS - 16] + name[-16:]
    return name if name.strip(".") else "file"


def _admit(file: IO[bytes]) -> tuple[int, str]:
    byte_size = file.seek(0, SEEK_END)
    if not byte_size:
        raise Invalid("The file is empty.", field="file")
    if byte_size > FILE_BYTES:
        raise FileTooLarge(field="file")
    media_type, accepted = media_types.detect(file), options.attachment_types
    if media_type not in accepted:
        raise Invalid(f"Its bytes are {media_type}, and the accepted types are {', '.join(accepted)}.", field="file")
    images.check_size(file, media_type)
    return byte_size, media_type


def _thread_of(post_id: str | None) -> str | None:
    parent = post.parent() if post_id and (post := entities.find(registry.models()["post"], post_id)) else None
    return parent[1] if parent else None


def _lock_present(attachment_id: str) -> Attachment:
    attachment = entities.lock(Attachment, attachment_id)
    if attachment.is_gone:
        raise InvalidTransition("The attachment was deleted.")
    return attachment


def _lock_quarantined(attachment_id: str) -> Attachment:
    attachment = _lock_present(attachment_id)
    if attachment.status != Status.QUARANTINED:
        raise InvalidTransition("The file is not in quarantine.")
    return attachment


def _unless_erased(attachment: Attachment, reason: str | None) -> str | None:
    """An erased member's held file can still be reviewed or deleted, but nothing new is written about them."""
    return None if attachment.is_erased else erasure.unless_erased(attachment.owner_user_id, reason or None)


def _follow(receipt: Receipt, kind: str, **params: str) -> None:
    with context.acting(causation_id=receipt.event_id):
        jobs.start(kind, **params)
