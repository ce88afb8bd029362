"""What monitoring asks."""

from django.http import HttpRequest, HttpResponse
from drf_spectacular.utils import extend_schema
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from rest_framework.request import Request

from ledger import db, metrics
from ledger.api.views import ApiView
from ledger.log import tree
from ledger.runtime import heartbeats
from ledger.site import lag


def healthz(request: HttpRequest) -> HttpResponse:
    """200 once the server can read its database.

    With `?all`, it must have room, and the relay and worker work. With `?lag`, the relay and the handlers keep up.
    """
    tree.size()
    down, late = [], []
    if "all" in request.GET:
        db.require_room()
        down = [name for name in heartbeats.PROCESSES if heartbeats.trouble(name)]
    if "lag" in request.GET:
        relay_seconds, handlers = lag.behind(subscriptions_too=False)
        late = ["relay"] * bool(relay_seconds) + sorted(each.subscriber.id for each in handlers)
    lines = [f"{what}: {', '.join(names)}\n" for what, names in (("not working", down), ("behind", late)) if names]
    return HttpResponse("".join(lines) or "ok\n", status=503 if lines else 200, content_type="text/plain")


class Metrics(ApiView):
    requires = {"get": metrics.READ}

    @extend_schema(exclude=True)
    def get(self, request: Request) -> HttpResponse:
        return HttpResponse(metrics.exposition(), content_type=CONTENT_TYPE_PLAIN_0_0_4)
