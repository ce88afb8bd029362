"""`POST /hooks/NAME/`. Its records go straight into the ledger, so the body itself is never stored."""

from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from ledger import broker
from ledger.api import bodies, problems
from ledger.errors import Invalid, LedgerError, NotAuthenticated, NotFound
from ledger.formats import limits
from moderation.connectors import intake, links, tasks
from moderation.connectors.intake.batch import is_stale
from moderation.connectors.models import Link

BODY_BYTES = 4 * limits.MIB


@bodies.limited_by_the_view
@csrf_exempt
@require_POST
def receive(request: HttpRequest, name: str) -> HttpResponse:
    try:
        _store(request, name)
    except LedgerError as error:
        return problems.response(error)
    return HttpResponse(b"{}", content_type="application/json")


def _store(request: HttpRequest, name: str) -> None:
    if not (link := links.find(name)):
        raise NotFound("There is no such connection.")
    bodies.require(request, BODY_BYTES, "A webhook holds at most 4 MiB.")
    opened, body = links.opened(link), request.read(BODY_BYTES)
    platform = opened.platform()
    if not platform.is_signed(request.headers, body, opened.secret):
        if is_stale(link.unsigned_at):
            Link.objects.filter(name=name).update(unsigned=F("unsigned") + 1, unsigned_at=timezone.now())
        raise NotAuthenticated("The signature is missing or wrong. Check the webhook's secret.")
    try:
        found = list(platform.translate(request.headers, body))
    except (*links.UNEXPECTED, RecursionError) as error:
        links.log_unexpected(platform, error)
        raise Invalid(f"The body is not as {platform.title} sends it.") from None
    batch = intake.take(opened.connection, found, seen_at=None)
    batch.note_on(link, "last_webhook_at")
    if batch.wanted:
        broker.hint(tasks.poll, name)
