"""Admin pages and panels that apps register."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render as django_render
from django.template.loader import render_to_string

from ledger import access
from ledger.admin import navigation
from ledger.runtime.hooks import Registry

View = Callable[..., HttpResponse]
# Takes the request, and on an entity's page its id too. Gives the template's context, or None to hide the panel.
PanelContext = Callable[..., dict[str, Any] | None]

DASHBOARD_NOTICES = "dashboard notices"
DASHBOARD_FIGURES = "dashboard figures"
DASHBOARD = "dashboard"


class Page(NamedTuple):
    route: str
    view: View


class Panel(NamedTuple):
    place: str
    template: str
    permission: str
    context: PanelContext


pages: Registry[Page] = Registry("page")
_panels: Registry[Panel] = Registry("panel")


def page(route: str, *, name: str, permission: str, sidebar: navigation.Entry | None = None) -> Callable[[View], View]:
    """Serve a view under /admin/, as `admin:NAME`."""
    if sidebar:
        navigation.link(**sidebar._asdict(), url_name=f"admin:{name}", permission=permission)

    def register(view: View) -> View:
        @wraps(view)
        def permitted(request: HttpRequest, **kwargs: Any) -> HttpResponse:
            access.require(request.user, permission)
            return view(request, **kwargs)

        pages.add(name, Page(route, permitted))
        return view

    return register


def panel(place: str, template: str, *, permission: str, order: int = 50) -> Callable[[PanelContext], PanelContext]:
    """Add a panel to the dashboard, or to an aggregate type's overview, or to any place that a page names."""

    def register(context: PanelContext) -> PanelContext:
        _panels.add(f"{template} on {place}", Panel(place, template, permission, context), order=order)
        return context

    return register


def panels_for(place: str, request: HttpRequest, *subject: Any) -> list[str]:
    allowed = [each for each in _panels.values() if each.place == place and request.user.has_perm(each.permission)]
    filled = [(panel.template, panel.context(request, *subject)) for panel in allowed]
    return [render_to_string(template, context, request) for template, context in filled if context is not None]


def render(request: HttpRequest, template: str, title: str, *, status: int = 200, **context: Any) -> HttpResponse:
    """A whole page. Its template extends `ledger/page.html`."""
    return django_render(
        request, template, admin.site.each_context(request) | {"title": title} | context, status=status
    )
