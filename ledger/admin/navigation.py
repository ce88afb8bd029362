"""The sidebar. Apps add their links from their `admin` modules."""

from collections.abc import Callable
from typing import Any, NamedTuple

from django.http import HttpRequest
from django.urls import reverse

from ledger.runtime.hooks import Registry

SECTIONS = ("", "Moderation", "Community", "Privacy", "Ledger", "Operations", "Access")


class Link(NamedTuple):
    section: str
    title: str
    icon: str
    url_name: str
    permission: str
    badge: Callable[[Any], object] | None


_links: Registry[Link] = Registry("sidebar link")


def link(
    section: str,
    title: str,
    *,
    icon: str,
    url_name: str,
    permission: str,
    order: int = 50,
    badge: Callable[[Any], object] | None = None,
) -> None:
    """`icon` is a Material Symbols name. `badge` takes the request, and gives a count or safe HTML."""
    _links.add(url_name, Link(section, title, icon, url_name, permission, badge), order=order)


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    allowed = [(link, reverse(link.url_name)) for link in _links.values() if request.user.has_perm(link.permission)]
    current = max((url for _, url in allowed if request.path.startswith(url)), key=len, default=None)
    if current == reverse("admin:index") != request.path:
        current = None
    groups = []
    for section in SECTIONS:
        items = [
            {
                "title": link.title,
                "icon": link.icon,
                "link": url,
                "active": url == current,
                "badge": link.badge and (link.badge(request) or None),
            }
            for link, url in allowed
            if link.section == section
        ]
        if items:
            groups.append({"title": section, "items": items})
    return groups
