"""Giving out a file's bytes: who may have them, and headers that keep a browser from running them."""

from contextlib import ExitStack
from io import BytesIO
from typing import Any

from django.db import transaction
from django.http import FileResponse

from attachments import events, permissions
from attachments.formats import images, location, media_types
from attachments.models import Attachment, Status
from attachments.storage import files
from ledger import access, entities, retention, visibility
from ledger.access import Principal
from ledger.errors import Forbidden, InvalidTransition, NotFound
from ledger.recorder import WorkflowEvent, record
from ledger.runtime import file_storage

SHOWN_INLINE = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/avif")
HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "sandbox; default-src 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    # A file can be quarantined or erased at any moment.
    "Cache-Control": "private, no-store",
}


Opening = type[events.Opened | events.OpenedUnderHold]


def content(reader: Principal, attachment_id: str, *, original: bool = False) -> FileResponse:
    attachment = entities.get(Attachment, attachment_id)
    file = _fetched(reader, attachment, "original" if original else "content", attachment.object_key)
    return _response(
        file if original else location.removed_from(file, attachment.media_type),
        attachment.media_type,
        filename=media_types.fitting_name(str(attachment.file_name), attachment.media_type),
        as_attachment=attachment.media_type not in SHOWN_INLINE,
    )


def thumbnail(reader: Principal, attachment_id: str) -> FileResponse:
    attachment = entities.get(Attachment, attachment_id)
    file = _fetched(reader, attachment, "thumbnail", _thumbnail_key(attachment))
    return _response(file, images.THUMBNAIL_TYPE, filename="thumbnail.jpg")


def blurred_thumbnail(reader: Principal, attachment_id: str) -> FileResponse:
    """Blurred here and not in the browser, so that nobody sees a quarantined picture unrecorded."""
    access.require(reader, permissions.VIEW_QUARANTINE)
    attachment = entities.get(Attachment, attachment_id)
    if attachment.is_gone or visibility.is_private(attachment):
        _opening(reader, attachment, "thumbnail")
    with file_storage.read(_thumbnail_key(attachment)) as file:
        return _response(BytesIO(images.blurred(file)), images.THUMBNAIL_TYPE, filename="blurred.jpg")


def may_open(reader: Principal, attachment: Attachment, part: events.Part = "content") -> bool:
    try:
        _opening(reader, attachment, part)
    except (Forbidden, InvalidTransition, NotFound):
        return False
    return True


def _fetched(reader: Principal, attachment: Attachment, part: events.Part, key: str) -> Any:
    """A look is recorded only once the file is here, and before any of it leaves."""
    is_recorded = _opening(reader, attachment, part)
    with ExitStack() as on_refusal:
        file = on_refusal.enter_context(file_storage.read(key))
        if is_recorded:
            with transaction.atomic():
                if opened := _opening(reader, entities.lock(Attachment, attachment.id), part):
                    record(WorkflowEvent(attachment.id, opened(attachment.id, part)))
        on_refusal.pop_all()
    return file


def _opening(reader: Principal, attachment: Attachment, part: events.Part) -> Opening | None:
    """Refuse the reader, or give the event that records their look, if it needs one."""
    if access.is_platform(reader) or not visibility.is_private(attachment):
        return _opening_by_status(reader, attachment, part)
    # What a scan flagged has to be reviewed, though nobody reported it.
    flagged = attachment.status == Status.QUARANTINED and attachment.scan_status == "flagged"
    if not (flagged or attachment.has_a_case()):
        raise Forbidden(visibility.EXPLANATION)
    return _opening_by_status(reader, attachment, part) or events.Opened


def _opening_by_status(reader: Principal, attachment: Attachment, part: events.Part) -> Opening | None:
    if attachment.is_gone:
        if attachment.stored and not attachment.is_erased:
            if reader.has_perm(permissions.REVIEW) and retention.is_in_dispute(attachment):
                return events.Opened
            if reader.has_perm(permissions.OPEN_HELD) and retention.is_held(attachment):
                return events.OpenedUnderHold
        raise NotFound("The attachment was deleted.")
    access.require(reader, permissions.FETCH_ORIGINAL if part == "original" else permissions.FETCH)
    if attachment.status == Status.PENDING:
        raise InvalidTransition("The file has yet to be scanned.")
    if attachment.status == Status.QUARANTINED:
        if not reader.has_perm(permissions.REVIEW):
            raise Forbidden("The file is in quarantine.")
        return events.Opened
    if attachment.is_hidden():
        if not reader.has_perm(permissions.FETCH_ORIGINAL):
            raise Forbidden("The file, or what it is part of, is hidden.")
        return events.Opened
    return events.Opened if part == "original" else None


def _thumbnail_key(attachment: Attachment) -> str:
    if not attachment.has_thumbnail:
        raise NotFound("The file has no thumbnail.")
    return files.thumbnail_key_of(attachment.id)


def _response(file: Any, media_type: str, **disposition: Any) -> FileResponse:
    return FileResponse(file, content_type=media_type, headers=HEADERS, **disposition)
