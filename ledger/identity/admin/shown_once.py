from collections.abc import Callable
from typing import Any

from django.http import HttpRequest

from ledger.admin import pages


def page(title: str, advice: str) -> Callable[[HttpRequest, Any], Any]:
    """Show a new secret in one uncached response. It is never put in a message, a session or a URL."""

    def show(request: HttpRequest, entity: Any) -> Any:
        if not hasattr(entity, "shown_once"):
            return entity
        return pages.render(
            request, "identity/shown_once.html", title, secret=entity.shown_once, entity=entity, advice=advice
        )

    return show
