from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html_join

from ledger.admin import navigation, pages
from ledger.identity.models import OWN_ACCOUNT


@pages.page("live/badges/", name="live_badges", permission=OWN_ACCOUNT)
def badges(request: HttpRequest) -> HttpResponse:
    """The sidebar's badges, so that live.js can refresh them without fetching the whole page again."""
    items = [item for group in navigation.sidebar(request) for item in group["items"]]
    return HttpResponse(format_html_join("", "{}", [(item["badge"],) for item in items if item["badge"]]))
