"""Attachments and the blocklist. A file's name, its hash and what moderators say of it are its owner's."""

from typing import Annotated, Literal

from attachments import permissions
from ledger.payloads import Id, Moderated, OptionalId, Payload, Personal
from ledger.registry import event

ATTACHMENT = "attachment"
# Its id is the SHA-256, in hex. That is not encrypted, so that it outlives erasure.
BLOCKED_HASH = "attachments.blocked_hash"

OwnersText = Annotated[str | None, Personal("owner_user_id")]
ScanStatus = Literal["unscanned", "clean", "flagged"]


@event("attachment.uploaded", on=ATTACHMENT, says="uploaded the file", first=True)
class Uploaded(Payload):
    """A file was stored, and awaits its scan."""

    attachment_id: Id
    owner_user_id: Id
    byte_size: int
    media_type: str
    object_key: str
    file_name: OwnersText
    sha256: OwnersText
    post_id: OptionalId = None
    # The post's thread, if the ledger knew the post.
    thread_id: OptionalId = None
    item_id: OptionalId = None


@event("attachment.scanned", on=ATTACHMENT, says="scanned the file")
class Scanned(Payload):
    """The named engines examined the file. `reason` is what they found, and never quotes it."""

    attachment_id: Id
    scan_status: ScanStatus
    reason: str | None
    engines: list[str]
    has_thumbnail: bool = False
    # Whether an antivirus gave a verdict on the whole file. One that may skip parts in silence does not count.
    virus_checked: bool = False


@event("attachment.quarantined", on=ATTACHMENT, says="quarantined the file")
class Quarantined(Payload):
    """A scan or a moderator withheld the file. No reason is kept for an owner who was erased."""

    attachment_id: Id
    scan_status: ScanStatus
    reason: OwnersText = None


@event("attachment.released", on=ATTACHMENT, says="released the file from quarantine")
class Released(Payload):
    """A moderator ended the quarantine, with a reason. It is not kept for an owner who was erased."""

    attachment_id: Id
    reason: OwnersText = None


@event("attachment.hidden", on=ATTACHMENT, says="hid the file")
class Hidden(Moderated):
    """A decision withholds the file from the platform. Each quarantine is one too."""


@event("attachment.restored", on=ATTACHMENT, says="restored the file")
class Restored(Moderated):
    """The file is no longer hidden. If this undoes the decision that came with its quarantine, that ends too."""


Part = Literal["content", "thumbnail", "original"]


@event("attachment.opened", on=ATTACHMENT, says="opened the file", read_permission=permissions.VIEW_QUARANTINE)
class Opened(Payload):
    """Staff were shown a file that is withheld from the platform, its sharp thumbnail, or the bytes as uploaded."""

    attachment_id: Id
    part: Part


@event(
    "attachment.opened_under_hold", on=ATTACHMENT, says="opened the held file", read_permission=permissions.VIEW_HELD
)
class OpenedUnderHold(Payload):
    """A privacy officer was shown a deleted file that a hold keeps."""

    attachment_id: Id
    part: Part


@event("attachment.deleted", on=ATTACHMENT, says="deleted the attachment")
class Deleted(Payload):
    """The file is no longer served. Its bytes go next, unless a hold or a dispute needs them."""

    attachment_id: Id
    reason: OwnersText = None


@event("attachment.bytes_removed", on=ATTACHMENT, says="removed the stored bytes")
class BytesRemoved(Payload):
    """A deleted file and its thumbnail are gone from storage."""

    attachment_id: Id


@event("attachment.hash_blocked", on=BLOCKED_HASH, says="blocked the hash", first=None)
class HashBlocked(Payload):
    """Files with this attachment's bytes are quarantined from now on."""

    attachment_id: Id


@event("attachment.hash_unblocked", on=BLOCKED_HASH, says="unblocked the hash")
class HashUnblocked(Payload):
    """The hash left the blocklist. Files that it put in quarantine stay there."""
