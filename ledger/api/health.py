from django.http import HttpRequest, HttpResponse

from ledger.log import tree


def healthz(request: HttpRequest) -> HttpResponse:
    """200 once the server can read its database."""
    tree.size()
    return HttpResponse("ok\n", content_type="text/plain")
