"""The sidebar. Apps add their links from their `admin` modules."""

from collections.abc import Callable
from typing import Any, NamedTuple

from django.http import HttpRequest
from django.urls import reverse

from ledger.runtime.hooks import Registry

# In this order. An app's own section follows them.
SECTIONS = ("", "Moderation", "Community", "Privacy", "Ledger", "Operations", "Access")


class Entry(NamedTuple):
    """`icon` is a Material Symbols name. `badge` takes the request, and gives a count or safe HTML."""

    section: str
    title: str
    icon: str
    order: int = 50
    badge: Callable[[Any], object] | None = None


# By the name of its URL, with the permission to see it.
links: Registry[tuple[Entry, str]] = Registry("sidebar link")


def link(section: str, title: str, *, icon: str, url_name: str, permission: str, **more: Any) -> None:
    entry = Entry(section, title, icon, **more)
    links.add(url_name, (entry, permission), order=entry.order)


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    allowed = [(link, reverse(name)) for name, (link, permission) in links.items() if request.user.has_perm(permission)]
    current = max((url for _, url in allowed if request.path.startswith(url)), key=len, default=None)
    if current == reverse("admin:index") != request.path:
        current = None
    groups: dict[str, list[dict[str, Any]]] = {section: [] for section in SECTIONS}
    for link, url in allowed:
        badge = link.badge and (link.badge(request) or None)
        item = {"title": link.title, "icon": link.icon, "link": url, "active": url == current, "badge": badge}
        groups.setdefault(link.section, []).append(item)
    return [{"title": section, "items": items} for section, items in groups.items() if items]
