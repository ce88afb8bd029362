"""What moderators and the platform can do to a file, and what each act asks for."""

from attachments import permissions, services
from attachments.models import Attachment, Status
from attachments.permissions import REVIEW
from ledger.acts import Act
from ledger.acts.inputs import OPTIONAL, Input, PersonalText


class AttachmentReview(Input):
    reason = PersonalText(help_text="The file's owner reads this, so never name a reporter.")


class AttachmentDeletion(Input):
    reason = PersonalText(allow_blank=True, **OPTIONAL)


def _after_release(file: Attachment) -> str:
    said = "The file was released."
    if file.is_hidden():
        said += " The platform still cannot fetch it, because it, its post or its thread is hidden."
    return f"{said} {file.caution() or ''}".strip()


ON_A_FILE = (
    Act(
        "release",
        "Release",
        REVIEW,
        services.release,
        AttachmentReview,
        "attachment_id",
        explanation="This ends the quarantine, whatever the scan found. "
        "The platform can then fetch the file, unless it, its post or its thread is hidden.",
        done=_after_release,
        when=lambda file: file.status == Status.QUARANTINED,
    ),
    Act(
        "quarantine",
        "Quarantine",
        REVIEW,
        services.quarantine,
        AttachmentReview,
        "attachment_id",
        explanation="The platform cannot fetch the file until a moderator releases it. "
        "Its owner gets a statement of reasons, and can appeal.",
        done="The file is in quarantine.",
        when=lambda file: file.status in (Status.PENDING, Status.AVAILABLE),
    ),
    Act(
        "rescan",
        "Rescan",
        REVIEW,
        services.rescan,
        subject="attachment_id",
        status=202,
        explanation="A new finding quarantines the file. A clean scan never releases it.",
        done="The file will be scanned again.",
        when=lambda file: not file.is_gone and file.is_scanned,
    ),
    Act(
        "block-hash",
        "Block this hash",
        REVIEW,
        services.block_hash,
        subject="attachment_id",
        explanation="Every file with exactly these bytes is quarantined, now and in future. "
        "The hash stays on the blocklist even if its owner's data is erased.",
        done="The hash is blocked.",
        when=lambda file: file.status == Status.QUARANTINED and not file.blocked,
    ),
    Act(
        "delete",
        "Delete",
        permissions.DELETE,
        services.delete,
        AttachmentDeletion,
        "attachment_id",
        explanation="This cannot be undone. The bytes are removed once no hold, open case or appeal needs them.",
        done="The attachment was deleted.",
        when=lambda file: not file.deleted,
        dangerous=True,
    ),
)
