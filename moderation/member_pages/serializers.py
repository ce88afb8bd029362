"""The REST shapes, and what a statement gains from members' pages."""

from collections.abc import Collection, Sequence
from typing import Any

from rest_framework import serializers as s

from ledger import entities
from ledger.runtime.conf import options
from moderation.member_pages import contents, links, messages, permissions
from moderation.member_pages.models import MemberLink, Message, Notice, Wording
from moderation.models import Report
from moderation.queries import statements
from moderation.services.appeals import Contested

WHO_GETS_IT = "A secret. Null unless the caller may act for members, and once the member is erased."


def absolute(request: Any, path: str) -> str:
    return options.public_url + path if options.public_url else request.build_absolute_uri(path)


def page_urls(request: Any, subjects: Collection[Contested]) -> dict[str, str]:
    paths = links.paths_of(subjects) if request.user.has_perm(permissions.GET_LINKS) else {}
    return {subject_id: absolute(request, path) for subject_id, path in paths.items()}


def with_pages(request: Any, decisions: Sequence[statements.Restriction]) -> list[dict[str, Any]]:
    """Statements, each with its page and with whether its member was told."""
    urls, told = page_urls(request, decisions), messages.about(decisions)
    return [
        statement
        | {
            "page_url": urls.get(statement["id"]),
            "told": (message := told[statement["id"]]) and message.status,
            "told_at": message.updated_at if message and message.status == Message.Status.SENT else None,
        }
        for statement in contents.statements_of(decisions)
    ]


class PageLinkSerializer(s.Serializer[Any]):
    id = s.CharField()
    page_url = s.SerializerMethodField(help_text=WHO_GETS_IT)

    def get_page_url(self, subject: Any) -> str | None:
        found = links.find(subject.id)
        return page_urls(self.context["request"], [found]).get(found.id) if found else None


class NoticeSerializer(PageLinkSerializer, s.ModelSerializer[Notice]):
    explanation = s.SerializerMethodField()

    class Meta:
        model = Notice
        fields = "__all__"

    def get_explanation(self, notice: Notice) -> str | None:
        report = entities.find(Report, notice.id)
        return report.details if report else None


class MemberLinkSerializer(s.Serializer[Any]):
    url = s.SerializerMethodField()
    expires_at = s.DateTimeField()

    def get_url(self, link: MemberLink) -> str:
        return absolute(self.context["request"], links.member_path(link))


class WordingSerializer(s.ModelSerializer[Wording]):
    class Meta:
        model = Wording
        fields = "__all__"
