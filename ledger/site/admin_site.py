from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import InvalidPage
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import SimpleTemplateResponse
from django.urls import path
from django.utils import timezone
from unfold.sites import UnfoldAdminSite

from ledger.admin import act_forms, large_pages, pages, time_zones
from ledger.admin.form_keys import AlreadySent, was_sent
from ledger.errors import Forbidden, LedgerError, NotFound, Unavailable
from ledger.formats.ids import new_id
from ledger.log.backlog import NotSealedYet
from ledger.models import Installation
from ledger.runtime import context
from ledger.runtime.file_storage import StorageUnavailable

_SENT_BEFORE = "This form was sent before. Nothing was done again. If you missed a secret that it showed, replace that."
_TITLES = {403: "Not allowed", 404: "Not found", 500: "The ledger cannot answer"}


class LedgerSite(UnfoldAdminSite):
    def get_urls(self) -> list[Any]:
        """Without Django's "view on site", which looks up any row of any table, and has no site to go to."""
        return [url for url in super().get_urls() if getattr(url, "name", None) != "view_on_site"]

    def extra_urls(self) -> list[Any]:
        # Importing these registers their pages. They need models, which Django has yet to load when it makes the site.
        for module in ("ledger.site.dashboard", "ledger.admin.events", "ledger.admin.entity_pages"):
            import_module(module)
        return [path(page.route, self.admin_view(page.view), name=name) for name, page in pages.pages.items()]

    def index(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return import_module("ledger.site.dashboard").dashboard(request)

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> Any:
        return redirect("admin:index")

    def login(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return import_module("ledger.identity.views").Login.as_view()(request)

    def logout(self, request: HttpRequest, extra_context: Any = None) -> Any:
        if request.method == "POST":
            import_module("ledger.identity.logins").logged_out(request.user)
        return super().logout(request, extra_context)

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return import_module("ledger.identity.views").ChangePassword.as_view()(request)

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Callable[..., Any]:
        """Run the view with its user as the actor and in their time zone, and show a `LedgerError` as a page."""

        @wraps(view)
        def as_user(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            user: Any = request.user
            with (
                context.acting(actor_id=user.id, recorded_by=user.id, correlation_id=new_id()),
                context.setting(act_forms.reader, user),
                timezone.override(time_zones.zone_named(user.time_zone)),
                large_pages.making_page(),
            ):
                try:
                    response = view(request, *args, **kwargs)
                    # Django would render its own lists later, when the time zone is no longer active.
                    return response.render() if isinstance(response, SimpleTemplateResponse) else response
                except AlreadySent as repeat:
                    messages.warning(request, _SENT_BEFORE)
                    return redirect(repeat.url)
                except NotSealedYet as error:
                    return _refusal(request, error)
                except Unavailable as error:
                    # A page needs the database, and a script reads the problem document.
                    if isinstance(error, StorageUnavailable) and "text/html" in request.headers.get("Accept", ""):
                        return _refusal(request, error)
                    raise
                except LedgerError as error:
                    if isinstance(error, NotFound) and was_sent(request):
                        messages.warning(request, _SENT_BEFORE)
                        return redirect("admin:index")
                    return _refusal(request, error)
                except PermissionDenied:
                    return _refusal(request, Forbidden())
                except (Http404, InvalidPage):
                    return _refusal(request, NotFound())

        return super().admin_view(as_user, cacheable)


def environment_label(request: HttpRequest) -> list[str] | None:
    return ["Generated demo data", "warning"] if Installation.objects.filter(is_demo=True).exists() else None


def _refusal(request: HttpRequest, error: LedgerError) -> HttpResponse:
    return pages.render(
        request, "ledger/refusal.html", _TITLES.get(error.status, "That did not work"), status=error.status, error=error
    )
