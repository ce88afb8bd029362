"""The quarantine gallery, an attachment's commands, and its tiles on other apps' pages."""

from functools import partial
from typing import Any
from urllib.parse import urlencode

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.defaultfilters import filesizeformat
from django.template.loader import render_to_string
from django.utils.text import Truncator

from attachments import acts, permissions, services
from attachments.models import PARENTS, Attachment, BlockedHash, Status, with_blocks
from attachments.services import downloads
from ledger import entities, visibility
from ledger.admin import pages
from ledger.admin.commands import Command
from ledger.admin.links import entity_url
from ledger.admin.lists import AggregateAdmin
from ledger.admin.names import names_of
from ledger.admin.navigation import Entry
from ledger.identity import merges
from ledger.jobs.models import Job
from ledger.runtime.conf import options

TILES = 24
COUNTED = 99
TILES_PANEL = "attachments/panel.html"


def _block_notice(request: HttpRequest, file: Attachment) -> list[str]:
    return [render_to_string("attachments/blocked.html", {"file": file})] if file.blocked else []


COMMANDS = [Command.of(act, panels=_block_notice) for act in acts.ON_A_FILE]


@admin.register(Attachment)
class AttachmentAdmin(AggregateAdmin):
    sidebar = Entry("Community", "Attachments", "attach_file", 25)
    list_display = ("name", "status", "media_type", "size", "owner", "post_id", "created_at")
    list_filter = ("status",)
    search_fields = ("id__exact", "post_id__exact", "item_id__exact")
    member_search_fields = ("owner_user_id",)
    member_field = "owner_user_id"
    search_help_text = "An owner's name, or the id of an owner, attachment, post or item"
    ordering: Any = ("-id",)
    sortable_by = ()
    references = {"owner_user_id": "user", "post_id": "post", "thread_id": "thread", "item_id": "content.item"}
    overview_template = "attachments/overview.html"
    commands = COMMANDS

    @admin.display(description="File")
    def name(self, attachment: Attachment) -> str:
        return attachment.file_name or "(erased)"

    def owner(self, attachment: Any) -> str:
        return Truncator(attachment.member_name).chars(40)

    def size(self, attachment: Attachment) -> str:
        return filesizeformat(attachment.byte_size)


@admin.register(BlockedHash)
class BlockedHashAdmin(AggregateAdmin):
    list_display = ("__str__", "updated_at")
    search_fields = ("id__exact",)
    search_help_text = "A whole SHA-256, in hex"
    sortable_by = ()
    references = {"attachment_id": "attachment"}
    commands = [
        Command(
            "unblock",
            "Unblock",
            permissions.REVIEW,
            run=lambda request, listed: services.unblock_hash(sha256=listed.id),
            explanation="Files that are in quarantine stay there until each is released.",
            done="The hash is no longer blocked.",
            when=lambda listed: listed.blocked,
        )
    ]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).filter(blocked=True)


def quarantine_badge(request: HttpRequest) -> object:
    count = with_blocks().filter(status=Status.QUARANTINED, blocked=False)[: COUNTED + 1].count()
    return f"{COUNTED}+" if count > COUNTED else count


@pages.page(
    "quarantine/",
    name="quarantine",
    permission=permissions.VIEW_QUARANTINE,
    sidebar=Entry("Moderation", "Quarantine", "gpp_maybe", 60, quarantine_badge),
)
def gallery(request: HttpRequest) -> Any:
    blocked = "blocked" in request.GET
    quarantined = with_blocks().filter(status=Status.QUARANTINED, blocked=blocked).order_by("-id")
    if before := request.GET.get("before"):
        quarantined = quarantined.filter(id__lt=before)
    page = list(quarantined[: TILES + 1])
    stalled = Job.objects.filter(kind=services.SCAN, status__in=Job.OPEN).exclude(error="").order_by("id").first()
    return pages.render(
        request,
        "attachments/gallery.html",
        "Quarantine",
        tiles=_tiles(request, page[:TILES]),
        older=page[TILES - 1].id if len(page) > TILES else None,
        before=before,
        blocked=blocked,
        has_antivirus=bool(options.clamd_address),
        stalled=stalled,
    )


@pages.page("files/<str:attachment_id>/", name="attachment_content", permission=permissions.VIEW)
def content(request: HttpRequest, attachment_id: str) -> Any:
    return downloads.content(request.user, attachment_id, original=request.GET.get("original") == "true")


@pages.page("files/<str:attachment_id>/thumbnail/", name="attachment_thumbnail", permission=permissions.FETCH)
def thumbnail(request: HttpRequest, attachment_id: str) -> Any:
    return downloads.thumbnail(request.user, attachment_id)


@pages.page("files/<str:attachment_id>/blurred/", name="attachment_blurred", permission=permissions.VIEW_QUARANTINE)
def blurred(request: HttpRequest, attachment_id: str) -> Any:
    return downloads.blurred_thumbnail(request.user, attachment_id)


@pages.panel("attachment", "attachments/preview.html", permission=permissions.VIEW, order=0)
def preview(request: HttpRequest, attachment_id: str) -> dict[str, Any] | None:
    attachment = entities.find(Attachment, attachment_id)
    return {"tile": _tiles(request, [attachment])[0]} if attachment else None


def of_parent(parent_type: str, request: HttpRequest, parent_id: str) -> dict[str, Any] | None:
    return _panel(request, visibility.public(_attached_to(parent_type, parent_id)), search=parent_id)


for _type in PARENTS:
    pages.panel(_type, TILES_PANEL, permission=permissions.VIEW, order=20)(partial(of_parent, _type))


@pages.panel("user", TILES_PANEL, permission=permissions.VIEW, order=70)
def of_member(request: HttpRequest, member_id: str) -> dict[str, Any] | None:
    theirs = with_blocks().filter(owner_user_id__in=merges.accounts(member_id))
    return _panel(request, visibility.public(theirs), search=member_id)


@pages.panel("case target", TILES_PANEL, permission=permissions.VIEW)
def of_case_target(request: HttpRequest, target_type: str, target_id: str) -> dict[str, Any] | None:
    files = with_blocks().filter(id=target_id) if target_type == "attachment" else _attached_to(target_type, target_id)
    return _panel(request, files, search=target_id)


@pages.panel("deletion preview", "attachments/staying.html", permission=permissions.VIEW)
def left_by_deletion(request: HttpRequest, resource_type: str, resource_id: str) -> dict[str, Any] | None:
    staying = list(_attached_to(resource_type, resource_id).filter(sha256__isnull=False).order_by("-id")[: TILES + 1])
    _unname_private(staying)
    names = names_of((attachment.owner_user_id for attachment in staying), request.user)
    rows = [(attachment, names[attachment.owner_user_id]) for attachment in staying[:TILES]]
    return {"staying": rows, "more": len(staying) > TILES, "search": resource_id} if staying else None


def _attached_to(parent_type: str, parent_id: str) -> QuerySet[Attachment]:
    files = with_blocks()
    return files.filter(Attachment.inside(parent_type, [parent_id])) if parent_type in PARENTS else files.none()


def _unname_private(files: list[Attachment]) -> set[Attachment]:
    """Gives those that are private. Even in a case, only the recorded download tells their names."""
    private = set(files).difference(visibility.public_among(files))
    for file in private:
        file.file_name, file.reason = file.file_name and visibility.PLACEHOLDER, None
    return private


def _panel(request: HttpRequest, attachments: Any, *, search: str) -> dict[str, Any] | None:
    page = list(attachments.order_by("-id")[: TILES + 1])
    return {"tiles": _tiles(request, page[:TILES]), "more": len(page) > TILES, "search": search} if page else None


def _tiles(request: HttpRequest, attachments: list[Attachment]) -> list[dict[str, Any]]:
    user = request.user
    come_back = f"?{urlencode({'next': request.get_full_path()})}" if request.method == "GET" else ""
    names = names_of((attachment.owner_user_id for attachment in attachments), user)
    private = _unname_private(attachments)
    return [
        {
            "file": file,
            "owner": names[file.owner_user_id],
            "may_open": (may_open := downloads.may_open(user, file)),
            "may_open_original": file.media_type.startswith("image/") and downloads.may_open(user, file, "original"),
            "is_private": file in private,
            "is_withheld": file.status == Status.AVAILABLE and file.is_hidden(),
            "has_preview": file.has_thumbnail
            and (may_open or not (file.is_gone or file in private))
            and user.has_perm(permissions.VIEW_QUARANTINE),
            "buttons": [
                (command, entity_url(file.aggregate_type, file.id, "command", command.name) + come_back)
                for command in COMMANDS
                if user.has_perm(command.permission) and command.when(file)
            ],
        }
        for file in attachments
    ]
