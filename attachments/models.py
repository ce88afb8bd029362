from collections.abc import Iterable
from functools import cached_property
from typing import Any

from django.db import models
from django.db.models import Q

from attachments import events
from attachments.storage import files
from ledger import access, aggregates, entities, retention
from ledger.aggregates import Aggregate, Content, Fact, Lookup
from ledger.db import locks

ANTIVIRUS = "clamav"
PARENTS = {"post": "post_id", "content.item": "item_id"}


class Status(models.TextChoices):
    PENDING = "pending"
    AVAILABLE = "available"
    QUARANTINED = "quarantined"
    DELETED = "deleted"


AWAITING_REMOVAL = Q(status=Status.DELETED, stored=True)
# Quarantined, perhaps deleted since, and not yet erased.
KEPT_FROM_QUARANTINE = Q(quarantined_at__isnull=False, sha256__isnull=False)


class Attachment(Aggregate):
    aggregate_type = events.ATTACHMENT
    readers = (access.PLATFORM, access.MODERATOR, access.PRIVACY_OFFICER)
    personal_fields = ("file_name", "sha256", "reason")
    of_post = Lookup["Attachment"]("post_id")
    of_item = Lookup["Attachment"]("item_id")
    content = Content(
        text="file_name",
        author="owner_user_id",
        parents=PARENTS,
        embedded={"post": of_post, "content.item": of_item},
        flags={"hidden": (events.Hidden, events.Restored)},
    )
    internal_fields = ("quarantine_action_id",)
    file_name = models.TextField(null=True)
    status = models.TextField(choices=Status, default=Status.PENDING.value)
    # Why it was last quarantined, released or deleted.
    reason = models.TextField(null=True)
    owner_user_id = models.TextField("owner")
    post_id = models.TextField("post", null=True)
    thread_id = models.TextField("thread", null=True)
    item_id = models.TextField("item", null=True)
    media_type = models.TextField()
    byte_size = models.BigIntegerField("size in bytes")
    sha256 = models.TextField("SHA-256", null=True)
    # These four are the latest scan's.
    scan_status = models.TextField(default="unscanned")
    finding = models.TextField("scan's finding", null=True)
    engines = models.JSONField("scan's engines", default=list)
    virus_checked = models.BooleanField("antivirus read all of it", default=False)
    quarantined_at = models.DateTimeField("quarantined", null=True)
    # The hide that came with the quarantine, and that its owner can appeal.
    quarantine_action_id = models.TextField(null=True)
    hidden = models.BooleanField(default=False)
    deleted = models.BooleanField(default=False)
    object_key = models.TextField()
    stored = models.BooleanField("bytes stored", default=True)
    has_thumbnail = models.BooleanField(default=False)

    class Meta(Aggregate.Meta):
        indexes = [
            models.Index(fields=["status", "-id"], name="attachments_status"),
            models.Index(fields=["owner_user_id", "-id"], name="attachments_owner"),
            models.Index(fields=["post_id", "-id"], name="attachments_post"),
            models.Index(fields=["item_id", "-id"], name="attachments_item", condition=Q(item_id__isnull=False)),
            models.Index(fields=["sha256", "id"], name="attachments_hash"),
            models.Index(fields=["id"], name="attachments_awaiting_removal", condition=AWAITING_REMOVAL),
            models.Index(
                fields=["id", "quarantined_at"], name="attachments_once_quarantined", condition=KEPT_FROM_QUARANTINE
            ),
        ]

    def __str__(self) -> str:
        return self.file_name or super().__str__()

    @property
    def is_erased(self) -> bool:
        return self.sha256 is None

    @property
    def is_gone(self) -> bool:
        return self.deleted or self.is_erased

    @property
    def is_scanned(self) -> bool:
        return self.scan_status != "unscanned"

    @property
    def is_partly_virus_checked(self) -> bool:
        return ANTIVIRUS in self.engines and not self.virus_checked

    def must_be_kept(self) -> bool:
        """Whether a hold or a dispute needs the bytes, even after its deletion."""
        return retention.is_held(self) or (not self.is_erased and retention.is_in_dispute(self))

    def is_hidden(self) -> bool:
        return self.hidden or any(getattr(state, "hidden", False) for state in entities.ancestors(self))

    def has_a_case(self) -> bool:
        """Whether it, or what it is attached to, was reported or is the subject of an appeal."""
        names = [(self.aggregate_type, self.id), *filter(None, [self.parent()])]
        return any(check(names) for check in aggregates.case_checks)

    @cached_property
    def blocked(self) -> bool:
        """Whether its hash is on the blocklist. `with_blocks` sets it for a whole list in one query."""
        return self.sha256 is not None and is_blocked(self.sha256)

    def caution(self) -> str | None:
        return "Its hash is still blocked, so its next scan quarantines it again." if self.blocked else None

    def withheld_because(self) -> str | None:
        return "is in quarantine" if self.status == Status.QUARANTINED else None

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.Uploaded() as uploaded:
                self.file_name, self.sha256 = uploaded.file_name, uploaded.sha256
                self.owner_user_id = uploaded.owner_user_id
                self.post_id, self.thread_id, self.item_id = uploaded.post_id, uploaded.thread_id, uploaded.item_id
                self.media_type, self.byte_size = uploaded.media_type, uploaded.byte_size
                # Derived again, so that an imported event cannot name somebody else's object.
                self.object_key = files.key_of(self.id)
            case events.Scanned() as scanned:
                # Undoing an earlier decision must not release what this scan has found.
                if scanned.scan_status == "flagged" != self.scan_status:
                    self.quarantine_action_id = None
                self.scan_status, self.finding, self.engines = scanned.scan_status, scanned.reason, scanned.engines
                self.has_thumbnail, self.virus_checked = scanned.has_thumbnail, scanned.virus_checked
                if scanned.scan_status == "flagged":
                    self.quarantined_at = self.quarantined_at or event.occurred_at
            case events.Quarantined(reason=reason):
                self.quarantined_at, self.reason = event.occurred_at, reason
            case events.Released(reason=reason):
                self.quarantined_at, self.quarantine_action_id, self.reason = None, None, reason
            case events.Hidden(moderation_action_id=action_id):
                self.hidden = True
                self.quarantine_action_id = self.quarantine_action_id or (action_id if self.quarantined_at else None)
            case events.Restored(moderation_action_id=action_id):
                self.hidden = False
                if action_id == self.quarantine_action_id:
                    self.quarantined_at = self.quarantine_action_id = self.reason = None
            case events.Deleted(reason=reason):
                self.deleted, self.reason = True, reason
            case events.BytesRemoved():
                self.stored = self.has_thumbnail = False
        self.status = self._status().value

    def _status(self) -> Status:
        if self.deleted:
            return Status.DELETED
        if self.quarantined_at:
            return Status.QUARANTINED
        return Status.AVAILABLE if self.is_scanned else Status.PENDING

    def guards(self) -> Iterable[locks.Guard]:
        return [*super().guards(), *([locks.thread(self.thread_id)] if self.thread_id else [])]

    def stored_files(self) -> list[str]:
        if not self.stored or self.is_erased:
            return []
        return [self.object_key, *([files.thumbnail_key_of(self.id)] if self.has_thumbnail else [])]

    def file_digests(self) -> dict[str, str]:
        return {self.object_key: self.sha256} if self.sha256 else {}


class BlockedHash(Aggregate):
    aggregate_type = events.BLOCKED_HASH
    readers = (access.MODERATOR,)

    blocked = models.BooleanField(default=False)
    attachment_id = models.TextField("blocked from")

    class Meta(Aggregate.Meta):
        verbose_name_plural = "blocked hashes"
        indexes = [models.Index(fields=["-created_at", "-id"], name="attachments_blocked_newest")]

    def __str__(self) -> str:
        return f"Hash {self.id[:16]}"

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.HashBlocked(attachment_id=attachment_id):
                self.blocked, self.attachment_id = True, attachment_id
            case events.HashUnblocked():
                self.blocked = False


def is_blocked(sha256: str) -> bool:
    listed = entities.find(BlockedHash, sha256)
    return listed is not None and listed.blocked


def with_blocks() -> models.QuerySet[Any]:
    """Attachments, each with whether its hash is `blocked`."""
    listed = BlockedHash.objects.filter(id=models.OuterRef("sha256"), blocked=True)
    return Attachment.objects.annotate(blocked=models.Exists(listed))  # type: ignore[no-redef]
