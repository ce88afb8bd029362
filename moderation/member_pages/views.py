"""The pages of members and notifiers. A GET changes no state."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.utils import translation
from django.utils.translation import gettext as _

from ledger import entities
from ledger.acts import request_keys
from ledger.admin import form_keys
from ledger.admin.commands import show_on
from ledger.errors import Denied, Invalid, InvalidTransition, NotFound, RateLimited, Unavailable
from ledger.formats.ids import as_uuid
from ledger.identity import data_requests, rate_limits
from ledger.identity.logins import Visitor
from ledger.log.backlog import NotSealedYet
from ledger.proofs import commitments
from ledger.publication.models import Publication
from ledger.runtime import context
from moderation.member_pages import contents, forms, intake, links, proofs
from moderation.member_pages.models import Notice
from moderation.member_pages.responses import language_for, public, render
from moderation.models import Report
from moderation.services import appeals

HOUR, DAY = 3600, 24 * 3600
NOTICES_AN_HOUR = 10
REQUESTS_A_DAY = 5


@public
def notice_form(request: HttpRequest) -> HttpResponse:
    if not Publication.current().notices:
        return render(request, "closed", status=404)
    form = forms.NoticeForm(request.POST if request.method == "POST" else None)
    status = 400 if form.is_bound else 200
    # Otherwise another site could get round the limits by having its visitors send notices.
    if form.is_bound and request.headers.get("Sec-Fetch-Site") == "cross-site":
        form.add_error(None, _("This came from another site, so it was not sent. Check it, and send it from here."))
        status = 403
    if form.is_valid():
        try:
            report = entities.get(Report, _give_notice(request, form.cleaned_data))
        except RateLimited as error:
            form.add_error(None, _("Too many notices have been sent. Keep your text, and try again later."))
            status = error.status
        except Invalid as error:
            show_on(form, error)
        else:
            # Sending the form again must not get round a replaced link.
            if links.was_replaced(report.id) or not (paths := links.paths_of([report])):
                return render(request, "gone", status=404)
            return redirect(paths[report.id])
    return render(request, "notice", status=status, form=form)


@public
def decision_page(request: HttpRequest) -> HttpResponseBase:
    decision = links.subject_of(request.GET.get("key", ""))
    if decision is None or isinstance(decision, Report):
        return render(request, "gone", status=404)
    translation.activate(language_for(request, decision.user_id))
    return _with_appeal(request, decision, "decision", lambda: contents.of_decision(decision))


@public
def decision_proof(request: HttpRequest) -> HttpResponseBase:
    decision = links.subject_of(request.GET.get("key", ""))
    if decision is None or isinstance(decision, Report):
        return render(request, "gone", status=404)
    translation.activate(language_for(request, decision.user_id))
    if (statement := proofs.of(decision)) is None:
        return render(request, "gone", status=404)
    try:
        return commitments.download(statement)
    except NotSealedYet as error:
        return render(request, "no_proof_yet", status=error.status)


@public
def report_page(request: HttpRequest) -> HttpResponseBase:
    report = links.subject_of(request.GET.get("key", ""))
    if not isinstance(report, Report):
        return render(request, "gone", status=404)
    translation.activate(language_for(request, report.reporter_id))
    # A notifier has no other page. A member's report must not lead to the rest of their data.
    if not entities.exists(Notice.aggregate_type, report.id):
        return _with_appeal(request, report, "report", lambda: contents.of_report(report))
    if "do" in request.POST:
        return _with_data(
            request, report.reporter_id, "report", contents.of_report(report) | {"form": forms.AppealForm()}
        )
    return _with_appeal(
        request, report, "report", lambda: contents.of_report(report) | _requests_of(report.reporter_id)
    )


@public
def member_page(request: HttpRequest) -> HttpResponseBase:
    if (member_id := links.member_of(request.GET.get("key", ""))) is None:
        return render(request, "gone", status=404, is_short_lived=True)
    translation.activate(language_for(request, member_id))
    before = {
        name: found for name in ("decisions", "appeals", "reports") if (found := as_uuid(request.GET.get(name, "")))
    }
    return _with_data(request, member_id, "member", contents.of_member(member_id, before=before))


def _give_notice(request: HttpRequest, given: dict[str, Any]) -> str:
    """Gives the notice's id. A form that is sent twice makes one."""
    if not form_keys.was_sent(request):
        rate_limits.hit(
            "notice.address", Visitor.of(request).address, limit=NOTICES_AN_HOUR, seconds=HOUR, stranger=True
        )
        if given["email"]:
            mailbox = intake.mailbox_of(given["email"])
            rate_limits.hit("notice.email", mailbox, limit=intake.NOTICES_A_DAY_PER_EMAIL, seconds=DAY, stranger=True)

    def work() -> str:
        return intake.give_notice(**given, language=translation.get_language()).id

    # Without a key of its own, the same words would lead a second sender to the first one's page.
    has_key = as_uuid(request.POST.get(form_keys.FIELD, ""))
    return request_keys.once([form_keys.hash_of(request)], work)[0] if has_key else work()


def _with_appeal(
    request: HttpRequest, subject: appeals.Contested, page: str, shown: Callable[[], dict[str, Any]]
) -> HttpResponse:
    form = forms.AppealForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            appeals.file_appeal(
                decision_id=subject.id, appellant_id=str(appeals.appellant_of(subject)), **form.cleaned_data
            )
        except (InvalidTransition, Denied):
            # A second click sends the same words again.
            latest = appeals.latest_appeal(subject.id)
            if not (latest and latest.statement == form.cleaned_data["statement"]):
                form.add_error(None, _("This decision cannot be appealed now, so your text was not sent."))
        if not form.errors:
            return redirect(f"{request.get_full_path()}#appeal")
    return render(request, page, status=400 if form.errors else 200, form=form, **shown())


def _with_data(request: HttpRequest, member_id: str, page: str, shown: dict[str, Any]) -> HttpResponseBase:
    """A page with the buttons for an export and an erasure."""
    problem, status = None, 200
    try:
        if request.method == "POST":
            with context.acting(actor_id=member_id):
                return _act_on_data(request, member_id) or redirect(f"{request.get_full_path()}#data")
    except Invalid as error:
        problem, status = error.message, error.status
    except RateLimited as error:
        problem, status = _("You have asked too often. Try again tomorrow."), error.status
    except (NotFound, InvalidTransition) as error:
        gone = request.POST.get("do") == "download"
        problem = _("That file is no longer kept. Ask for a new one.") if gone else _("We hold no data about you.")
        status = error.status
    except Unavailable as error:
        problem, status = _("That did not work just now. Try again later."), error.status
    return render(request, page, status=status, problem=problem, **shown | _requests_of(member_id))


def _act_on_data(request: HttpRequest, member_id: str) -> HttpResponseBase | None:
    wanted = request.POST.get("do", "")
    if not (kind := data_requests.kinds.get(data_requests.EXPORT if wanted == "download" else wanted)):
        raise Invalid(_("Use one of the buttons below."))
    latest = kind.latest(member_id)
    if wanted == "download":
        if not (latest and kind.download):
            raise NotFound
        return kind.download(latest.id)
    if wanted == data_requests.ERASURE and not request.POST.get("understood"):
        raise Invalid(_("Tick the box to confirm that you want your data erased."))
    if not (latest and latest.status == "open"):
        rate_limits.hit(f"member.{wanted}", member_id, limit=REQUESTS_A_DAY, seconds=DAY, about=member_id)
        kind.ask(member_id)
    return None


def _requests_of(member_id: str) -> dict[str, Any]:
    return {"requests": {name: kind.latest(member_id) for name, kind in data_requests.kinds.items()}}
