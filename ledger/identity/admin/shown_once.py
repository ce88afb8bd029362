from django.http import HttpRequest, HttpResponse

from ledger.admin import pages
from ledger.aggregates import Aggregate


def show(request: HttpRequest, title: str, secret: str, *, of: Aggregate, advice: str) -> HttpResponse:
    """The secret is in this one response, which is never cached: not in a message, a session or a URL."""
    return pages.render(request, "identity/shown_once.html", title, secret=secret, entity=of, advice=advice)
