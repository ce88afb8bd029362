"""Giving out a file's bytes: who may have them, and headers that keep a browser from running them."""

from io import BytesIO
from typing import Any, Literal

from django.db import transaction
from django.http import FileResponse

from attachments import events, files, images, media_types, permissions, services
from attachments.models import Attachment, Status
from ledger import access, entities
from ledger.access import Principal
from ledger.errors import Forbidden, InvalidTransition, NotFound
from ledger.recorder import WorkflowEvent, record

SHOWN_INLINE = ("image/png", "image/jpeg", "image/gif", "image/webp")
HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "sandbox; default-src 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    # A file can be quarantined or erased at any moment.
    "Cache-Control": "private, no-store",
}


def content(reader: Principal, attachment_id: str) -> FileResponse:
    attachment = _admit(reader, attachment_id, "content")
    return _response(
        files.read(attachment.object_key),
        attachment.media_type,
        filename=media_types.fitting_name(str(attachment.file_name), attachment.media_type),
        as_attachment=attachment.media_type not in SHOWN_INLINE,
    )


def thumbnail(reader: Principal, attachment_id: str) -> FileResponse:
    key = _thumbnail_key(attachment_id)
    _admit(reader, attachment_id, "thumbnail")
    return _response(files.read(key), images.THUMBNAIL_TYPE, filename="thumbnail.jpg")


def blurred_thumbnail(reader: Principal, attachment_id: str) -> FileResponse:
    """Blurred here and not in the browser, so that nobody sees a quarantined picture unrecorded."""
    access.require(reader, permissions.VIEW_QUARANTINE)
    with files.read(_thumbnail_key(attachment_id)) as file:
        return _response(BytesIO(images.blurred(file)), images.THUMBNAIL_TYPE, filename="blurred.jpg")


def _admit(reader: Principal, attachment_id: str, part: Literal["content", "thumbnail"]) -> Attachment:
    access.require(reader, permissions.FETCH)
    attachment = _present(entities.get(Attachment, attachment_id))
    if attachment.status == Status.PENDING:
        raise InvalidTransition("The file has yet to be scanned.")
    if attachment.status == Status.QUARANTINED:
        if not reader.has_perm(permissions.REVIEW):
            raise Forbidden("The file is in quarantine.")
        with transaction.atomic():
            _present(services.lock(attachment_id))
            record(WorkflowEvent(attachment_id, events.Opened(attachment_id, part)))
    return attachment


def _thumbnail_key(attachment_id: str) -> str:
    if not _present(entities.get(Attachment, attachment_id)).has_thumbnail:
        raise NotFound("The file has no thumbnail.")
    return files.thumbnail_key_of(attachment_id)


def _present(attachment: Attachment) -> Attachment:
    if attachment.is_gone:
        raise NotFound("The attachment was deleted.")
    return attachment


def _response(file: Any, media_type: str, **disposition: Any) -> FileResponse:
    response = FileResponse(file, content_type=media_type, headers=HEADERS, **disposition)
    response.block_size = files.CHUNK_BYTES
    return response
