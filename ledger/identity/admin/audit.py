"""The security audit: the event browser's view of logins, blocks and changes of access, with their details."""

from typing import Any

from django.http import HttpResponse

from ledger import reading, registry
from ledger.admin import events as browser
from ledger.admin import pages, timeline
from ledger.admin.names import names_of
from ledger.admin.navigation import Entry
from ledger.identity import events

_CHANGES = (events.STAFF, events.ROLE, events.BINDING, events.TOKEN)
# A label, and the aggregate types shown.
TABS = {
    "": ("Everything", (events.LOGIN, events.BLOCK, *_CHANGES)),
    "logins": ("Logins", (events.LOGIN,)),
    "blocks": ("Rate limits", (events.BLOCK,)),
    "changes": ("Changes of access", _CHANGES),
}


@pages.page(
    "security/",
    name="security_audit",
    permission=events.READ_SECURITY,
    sidebar=Entry("Access", "Security audit", "policy", 50),
)
def security_audit(request: Any) -> HttpResponse:
    tab = request.GET.get("show") if request.GET.get("show") in TABS else ""
    types = TABS[tab][1]
    form = browser.Filters({"before": request.GET.get("before")})
    form.is_valid()
    kinds = [kind for kind in browser.readable_kinds(request.user) if _is_listed(kind, types)]
    found, _, cursor = browser.browse(dict.fromkeys(form.fields) | form.cleaned_data, kinds, request.user)
    entries = timeline.described([event for event in found if _is_listed(event, types)], request.user)
    payloads = [event.payload or {} for event in reading.opened([entry.event for entry in entries])]
    subjects = [_subject(entry, payload) for entry, payload in zip(entries, payloads, strict=True)]
    names = names_of(subjects, request.user)
    rows = [
        {"entry": entry, "subject": names.get(subject or ""), "details": _details(entry, payload)} | payload
        for entry, subject, payload in zip(entries, subjects, payloads, strict=True)
    ]
    tabs = [(name, label) for name, (label, _) in TABS.items()]
    return pages.render(request, "identity/audit.html", "Security audit", rows=rows, tabs=tabs, tab=tab, **cursor)


def _is_listed(event: Any, aggregate_types: tuple[str, ...]) -> bool:
    """A time zone is kept on the account, but is no change of access."""
    return event.aggregate_type in aggregate_types and event.event_type != registry.by_payload[events.TimeZoneSet].name


def _subject(entry: timeline.Entry, payload: dict[str, Any]) -> str | None:
    if entry.event.aggregate_type in (events.STAFF, events.TOKEN):
        return entry.event.aggregate_id
    return payload.get("staff_id") or payload.get("about_id")


def _details(entry: timeline.Entry, payload: dict[str, Any]) -> str:
    match entry.event.aggregate_type, payload:
        case events.ROLE, _:
            return entry.event.aggregate_id
        case events.BLOCK, {"scope": scope, "limit": limit, "seconds": seconds}:
            return f"{scope}: over {limit} in {seconds} s"
        case _, {"with_code": True}:
            return "with a code"
    return payload.get("role") or payload.get("reason", "").replace("_", " ")
