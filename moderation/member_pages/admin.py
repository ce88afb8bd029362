"""What staff see of notices, links, wordings and mail."""

from dataclasses import replace
from functools import partial
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from ledger import entities
from ledger.admin import pages
from ledger.admin.commands import Command, ask_and_run, commands_of
from ledger.admin.links import entity_url, url_of
from ledger.admin.navigation import Entry
from ledger.identity.models import OWN_ACCOUNT
from ledger.runtime.conf import options
from moderation import categories
from moderation import events as moderation
from moderation.admin.base import ModerationAdmin
from moderation.member_pages import acts, events, links, mail, messages, reporter_names, serializers, wordings
from moderation.member_pages.models import Notice, StaffAddress, Wording
from moderation.member_pages.permissions import GET_LINKS, READ_NOTICES, REPLACE_LINKS
from moderation.models import Report, Rule
from moderation.permissions import KEEP_RULES, READ_CASES, READ_STATEMENTS
from moderation.templatetags.moderation import excerpt

SHOWN = 10


@admin.register(Notice)
class NoticeAdmin(ModerationAdmin):
    sidebar = Entry("Moderation", "Notices", "campaign", 16)
    list_display = ("address", "about", "who", "created_at")
    member_field = "notifier_id"
    member_search_fields = ("notifier_id",)
    search_fields = ("id__exact", "url__exact")
    search_help_text = "A whole web address, a notifier's e-mail address, or a notice's id"
    references = ModerationAdmin.references | {"notifier_id": "user"}
    list_commands = commands_of(acts.GIVE_NOTICE)

    def address(self, notice: Notice) -> str:
        return excerpt(notice.url and notice.url.partition("://")[2], 40)

    def about(self, notice: Notice) -> str:
        return str(categories.CATEGORIES.get(notice.category, notice.category))


class Address(forms.Form):
    email = forms.EmailField(label="E-mail address", max_length=acts.EMAIL_CHARACTERS, required=False)


@pages.page("account/mail/", name="staff_address", permission=OWN_ACCOUNT)
def staff_address(request: Any) -> HttpResponse:
    given = entities.find(StaffAddress, request.user.id)
    command = Command(
        "mail",
        "Set your e-mail address",
        OWN_ACCOUNT,
        lambda request, email: mail.set_staff_address(staff_id=request.user.id, email=email),
        Address,
        explanation="You are mailed about what your roles can act on: an urgent case, an order or an erasure request "
        "that is coming due, and a failed verification. Leave it empty for no mail."
        + ("" if mail.is_set_up() else " Nothing is mailed yet, because EMAIL_URL is not set."),
        done="It is saved.",
        initial=lambda: {"email": given and given.email},
    )
    return ask_and_run(request, command, back=reverse("admin:account"))


@pages.panel("account", "member_pages/admin/account.html", permission=OWN_ACCOUNT)
def own_address(request: Any) -> dict[str, Any]:
    return {"email": mail.address_of(request.user.id)}


@pages.page("member-links/", name="member_link", permission=GET_LINKS)
def member_link(request: HttpRequest) -> HttpResponse:
    def show(request: HttpRequest, link: Any) -> HttpResponse:
        secret, advice = serializers.absolute(request, links.member_path(link)), acts.MAKE_MEMBER_LINK.explanation
        return pages.render(
            request, "identity/shown_once.html", "Their page", secret=secret, entity=link, advice=advice
        )

    return ask_and_run(request, Command.of(acts.MAKE_MEMBER_LINK, then=show), back=reverse("admin:index"))


@pages.panel("user", "member_pages/admin/member.html", permission=GET_LINKS, order=90)
def link_for_member(request: HttpRequest, member_id: str) -> dict[str, Any] | None:
    return None if links.is_erased(member_id) else {"member_id": member_id}


@pages.page("page-links/<str:decision_id>/", name="replace_link", permission=REPLACE_LINKS)
def replace_link(request: HttpRequest, decision_id: str) -> HttpResponse:
    act = replace(acts.REPLACE_LINK, service=partial(links.replace, decision_id=decision_id), asks=())
    return ask_and_run(request, Command.of(act), back=url_of(links.find(decision_id)) or reverse("admin:index"))


@pages.panel(moderation.ACTION, "member_pages/admin/page.html", permission=READ_STATEMENTS, order=60)
@pages.panel(moderation.SUSPENSION, "member_pages/admin/page.html", permission=READ_STATEMENTS, order=60)
@pages.panel(events.NOTICE, "member_pages/admin/page.html", permission=READ_NOTICES)
def page_and_message(request: Any, subject_id: str) -> dict[str, Any] | None:
    if (subject := links.find(subject_id)) is None:
        return None
    shown = {
        "id": subject.id,
        "page_url": serializers.page_urls(request, [subject]).get(subject.id),
        "may_replace": request.user.has_perm(REPLACE_LINKS) and bool(links.paths_of([subject])),
    }
    if isinstance(subject, Report):
        return shown | {
            "report": subject,
            "notice": entities.find(Notice, subject.id),
            "may_open": request.user.has_perm(READ_CASES),
        }
    # The warning quotes the name, and only a reader of cases may learn who reported.
    case_ids = [subject.case_id] if request.user.has_perm(READ_CASES) else []
    return shown | {
        "message": messages.about([subject])[subject.id],
        "reachable": messages.is_reachable(str(subject.user_id)),
        "has_mail": mail.is_set_up(),
        "is_local": not options.public_url,
        "warning": reporter_names.warning(subject.reason, case_ids, subject.user_id),
    }


@pages.panel("above a case", "member_pages/admin/notices.html", permission=READ_NOTICES)
def notices_on(request: HttpRequest, target_type: str, target_id: str) -> dict[str, Any] | None:
    found = list(Notice.objects.filter(target_type=target_type, target_id=target_id).order_by("-id")[:SHOWN])
    return {"notices": found} if found else None


@pages.page("wordings/<str:rule_id>/", name="word_rule", permission=KEEP_RULES)
def word_rule(request: HttpRequest, rule_id: str) -> HttpResponse:
    rule = entities.get(Rule, rule_id)
    earlier = Wording.objects.filter(rule=rule.id, language=request.GET.get("language")).first()
    command = Command.of(
        replace(acts.WORD_RULE, subject="rule", asks=("language", "title", "text")),
        then=lambda request, wording: rule,
        initial=lambda rule: {"title": (earlier or rule).title, "text": (earlier or rule).text},
    )
    return ask_and_run(request, command, rule, back=entity_url(rule.aggregate_type, rule.id))


@pages.panel(moderation.RULE, "member_pages/admin/wordings.html", permission="member_pages.view_wording")
def wordings_of(request: Any, rule_id: str) -> dict[str, Any] | None:
    if (rule := entities.find(Rule, rule_id)) is None:
        return None
    found = {one.language: one for one in Wording.objects.filter(rule=rule.id)}
    rows = [(code, name, one := found.get(code), one and wordings.fits(one, rule)) for code, name in settings.LANGUAGES]
    return {"rule": rule, "rows": rows, "may_word": request.user.has_perm(KEEP_RULES)}
