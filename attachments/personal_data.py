"""Attachments' part in erasure, retention and a member's export."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from django.db.models import QuerySet
from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext, gettext_noop

from attachments import events, services
from attachments.formats import media_types
from attachments.models import AWAITING_REMOVAL, KEPT_FROM_QUARANTINE, Attachment, Status
from attachments.storage import files
from ledger import entities, member_export, retention
from ledger.jobs import services as jobs
from ledger.models import DataKey
from ledger.recorder import WorkflowEvent, record
from ledger.runtime import file_storage

EXPORTED = (
    "id",
    "file_name",
    "media_type",
    "byte_size",
    "sha256",
    "post_id",
    "item_id",
    "status",
    "reason",
    "created_at",
)


@retention.erasure_steps.register
def delete_erased(keys: Sequence[DataKey]) -> None:
    """An erased file is deleted in the erasure's own transaction, and a job then removes its bytes.

    One that was deleted before has had its job, so `tasks.pick_up` removes it.
    """
    for attachment in _erased_by(keys):
        if not attachment.deleted:
            record(WorkflowEvent(attachment.id, events.Deleted(attachment.id), f"attachment.deleted:{attachment.id}"))
            if attachment.stored:
                jobs.start(services.REMOVE, attachment_id=attachment.id)
        if not attachment.stored:
            _forget_versions(attachment.id)


@retention.scrub_steps.register
def forget_erased_versions(keys: QuerySet[DataKey]) -> None:
    for key in keys.filter(aggregate_type=events.ATTACHMENT).iterator():
        for attachment in _erased_by([key]):
            if not attachment.stored:
                _forget_versions(attachment.id)


@retention.leftover_checks.register
def bytes_remain(keys: Sequence[DataKey]) -> bool:
    return any(attachment.stored for attachment in _erased_by(keys))


def quarantined_before(moment: datetime, after: str) -> Iterable[str]:
    expired = Attachment.objects.filter(KEPT_FROM_QUARANTINE, quarantined_at__lt=moment, id__gt=after)
    return expired.order_by("id").values_list("id", flat=True)


@member_export.section(
    "attachments", title=gettext_noop("Attachments"), order=35, presents=["attachment.uploaded", "attachment.scanned"]
)
def files_of(member_id: str) -> Iterator[member_export.Item]:
    """The platform downloads an export, so it lists pending and quarantined files without their bytes."""
    owned = Attachment.objects.filter(owner_user_id=member_id, sha256__isnull=False).order_by("id")
    for attachment in owned.iterator():
        name = media_types.fitting_name(str(attachment.file_name), attachment.media_type)
        file = (attachment.object_key, name) if attachment.status == Status.AVAILABLE else None
        fields = {field: getattr(attachment, field) for field in EXPORTED}
        shown = member_export.readable(fields, "file_name", "sha256", "byte_size")
        shown |= {"size": filesizeformat(attachment.byte_size), "file": None if file else gettext("Not included")}
        yield member_export.Item(fields, file, str(attachment.file_name), shown)


member_export.withheld.add(
    "files",
    member_export.Withheld(
        gettext_noop("The contents of any file that is deleted, in quarantine or not yet scanned"),
        gettext_noop("Such a file is no longer served, or may be harmful. Its name and its history are included."),
    ),
)


@retention.pending_removals.register
def deleted_files() -> Iterator[retention.Name]:
    ids = Attachment.objects.filter(AWAITING_REMOVAL).order_by("id").values_list("id", flat=True)
    return ((events.ATTACHMENT, attachment_id) for attachment_id in ids.iterator())


def _forget_versions(attachment_id: str) -> None:
    """Remove the versions of a deleted file that release 0.1.0 left in a versioned bucket."""
    file_storage.remove(files.key_of(attachment_id), files.thumbnail_key_of(attachment_id))


def _erased_by(keys: Sequence[DataKey]) -> list[Attachment]:
    states = entities.find_all(
        (key.aggregate_type, key.aggregate_id) for key in keys if key.aggregate_type == events.ATTACHMENT
    ).values()
    return [state for state in states if isinstance(state, Attachment) and state.is_erased]


retention.policy_subjects.add(
    "quarantined_files",
    retention.PolicySubject(
        "Quarantined files",
        events.ATTACHMENT,
        quarantined_before,
        "The file goes, with its thumbnail, its name and the reasons in its own history. "
        "Its post stays, and so do a block of its hash and each decision about it, with its reason and statement.",
    ),
)
