"""History, the event browser and the feed obey the permissions of the entity, on the demo's real entities."""

import re
from html import unescape
from urllib.parse import urljoin, urlsplit

import pytest
from django.urls import resolve

from ledger import access, registry
from ledger.admin.links import entity_url
from ledger.formats import canonical
from ledger.identity import logins, services
from ledger.log import relay
from ledger.recorder import record
from ledger.site import demo
from ledger.store import event_store
from tests.access import table
from tests.support.accounts import as_operator
from tests.support.database import sql
from tests.support.facts import order


def readers_of(permission):
    return {role for role in access.ROLES if permission in access.held_by_role[role]}


def test_the_table_has_the_readers_of_every_aggregate_type_and_event_type():
    declared = {name: readers_of(registry.read_permission(name)) for name in ("order", *registry.aggregate_types)}
    assert declared == table.READERS, "Say who may read it, in READERS in tests/access/table.py"
    own = {
        name: readers_of(kind.read_permission) for name, kind in registry.event_types.items() if kind.read_permission
    }
    assert own == table.EVENT_READERS, "Say who may read it, in EVENT_READERS in tests/access/table.py"


@pytest.fixture
def community(admin_as):
    """A session for each role, in the demo."""
    demo.load()
    with as_operator():
        services.define_role(name="reader", permissions=[access.READ_LOG])
    with as_operator():
        services.create_token(name="test", role="reader")
    record(order())
    clients = {role: admin_as(role) for role in access.ROLES}
    logins.logged_out(clients["owner"].staff)
    relay.seal()
    return clients


def one_of_each(column):
    rows = sql(f"SELECT DISTINCT ON ({column}) event_id::text FROM ledger_events ORDER BY {column}, event_id")
    return list(event_store.by_id([event_id for (event_id,) in rows]).values())


def outlets_of_entity(client, event):
    name = (event.aggregate_type, event.aggregate_id)
    paths = [entity_url(*name, tab) for tab in ("change", "history", "compare")]
    paths += [f"/admin/entities/{name[0]}/{name[1]}/history/".replace("_", "_5F")]
    paths += [f"/api/v1/{outlet}/{name[0]}/{name[1]}/" for outlet in ("entities", "history")]
    return {path: client.get(path, follow=True).status_code for path in paths}


def outlets_of_event(client, event):
    """Whether each shows it."""
    feed = client.get("/api/v1/events/", {"limit": 1} | ({"after": event.position - 1} if event.position else {}))
    browser = client.get("/admin/events/", {"event_type": event.event_type, "before": event.position + 1})
    search = client.get("/admin/events/", {"q": f"{event.aggregate_type} {event.aggregate_id}"})
    return {
        "feed": "payload" in canonical.decode(feed.content)["results"][0],
        "api": client.get(f"/api/v1/events/{event.event_id}/").status_code == 200,
        "page": client.get(f"/admin/events/{event.event_id}/").status_code == 200,
        "browser": event.event_id in browser.text,
        "search": event.event_id in search.text,
    }


def test_every_outlet_shows_an_entity_and_its_events_to_its_readers_only(community, monkeypatch):
    monkeypatch.setattr("ledger.site.admin_site.LedgerSite.each_context", lambda site, request: {})
    entities = one_of_each("aggregate_type")
    assert {"user", "post", "order", "identity.staff", "identity.login"} <= {each.aggregate_type for each in entities}
    special = [event for event in one_of_each("event_type") if event.event_type in table.EVENT_READERS]
    for role, client in community.items():
        for event in entities:
            with monkeypatch.context() as patch:
                # Only the status counts, and the owner's pages prove that each renders.
                if role != access.OWNER:
                    patch.setattr("django.template.backends.django.Template.render", lambda *args, **kwargs: "")
                statuses = outlets_of_entity(client, event)
            assert set(statuses.values()) == {200 if role in table.READERS[event.aggregate_type] else 403}, statuses
        for event in entities + special:
            readers = table.EVENT_READERS.get(event.event_type, table.READERS[event.aggregate_type])
            shown = outlets_of_event(client, event)
            assert set(shown.values()) == {role in readers}, (role, event.event_type, shown)


def test_an_auditor_can_follow_every_link_and_changes_nothing_by_posting_to_it(community):
    auditor = community["auditor"]
    (last,) = sql("SELECT max(event_id::text) FROM ledger_events")[0]
    waiting, seen = ["/admin/"], {"admin:logout"}
    while waiting:
        url = waiting.pop()
        match = resolve(urlsplit(url).path)
        # One page of each kind.
        if (kind := match.view_name + match.kwargs.get("command", "")) in seen:
            continue
        seen.add(kind)
        page = auditor.get(url, follow=True)
        posted = auditor.post(url)
        # Reading a download closes its file.
        for response in (page, posted):
            response.getvalue()
        assert page.status_code in (200, 404), url
        assert posted.status_code < 500, url
        if page["Content-Type"].startswith("text/html"):
            links = [urljoin(url, unescape(link)) for link in re.findall(r'(?:href|action)="([^"#]+)"', page.text)]
            waiting += [link for link in links if link.startswith("/admin/")]
    assert {"admin:security_audit", "admin:content_post_history", "admin:event"} <= seen
    # Taking a copy of a file, an export or a bundle is recorded, and changes nothing.
    recorded = {name for (name,) in sql("SELECT event_type FROM ledger_events WHERE event_id > %s", [last])}
    assert recorded <= {"attachment.opened", "privacy.export_downloaded", "ledger.bundle_exported"}
