from datetime import UTC, datetime

import pytest

from ledger.admin.links import entity_url
from ledger.identity.models import Token
from ledger.log import relay
from ledger.recorder import record
from tests.support.background import drift
from tests.support.database import count_events
from tests.support.facts import edit, post

ISSUE = "/admin/identity/token/do/issue"


@pytest.fixture
def owner(admin_as):
    client = admin_as("owner")
    client.post("/admin/account/time-zone/", {"time_zone": "America/New_York"})
    return client


def test_time_zone_is_recorded_and_applies_to_its_accounts_admin_pages_only(owner, admin_as):
    record(post(occurred_at="2020-07-01T02:30:00Z"))
    for url in ("/admin/content/post/", entity_url("post", "p1")):
        assert "30 Jun 2020, 22:30 EDT" in owner.get(url).text
        assert "1 Jul 2020, 02:30 UTC" in admin_as("owner").get(url).text
    assert owner.get("/api/v1/staff/").json()["results"][0]["created_at"].endswith("Z")
    assert "set their time zone" in owner.get(entity_url("identity.staff", owner.staff.id, "history")).text
    assert "set their time zone" not in owner.get("/admin/security/").text
    assert not drift()


@pytest.mark.parametrize("name", ["Mars/Olympus", "../UTC", "America/New_York"])
def test_unknown_or_unchanged_zone_records_nothing(owner, name):
    before = count_events()
    assert owner.post("/admin/account/time-zone/", {"time_zone": name}).status_code < 400
    assert count_events() == before


def test_form_names_the_zone_and_reads_times_in_it(owner):
    assert "Expires (America/New_York)" in owner.get(ISSUE).text
    owner.post(ISSUE, {"name": "forum", "role": "platform", "expires_at": "2036-01-15T09:00"})
    assert Token.objects.get().expires_at == datetime(2036, 1, 15, 14, tzinfo=UTC)


@pytest.mark.parametrize(
    ("typed", "says"),
    [
        ("2036-11-02T01:30", "01:30 comes twice on that day in America/New_York, in EDT and in EST"),
        ("2036-03-09T02:30", "There is no 02:30 on that day in America/New_York"),
        ("9999-12-31T23:59", "Enter a valid date"),
    ],
)
def test_time_that_names_no_single_moment_is_refused_with_the_reason(owner, typed, says):
    assert says in owner.post(ISSUE, {"name": "forum", "role": "platform", "expires_at": typed}).text
    assert not Token.objects.exists()


def test_time_shown_for_an_edit_gives_that_edit(owner):
    times = [
        *("2020-06-01T10:00:05.7Z", "2020-06-01T10:00:06Z", "2020-06-01T10:00:06.000002Z"),
        # The clocks go back between these two.
        *("2020-11-01T05:30:00.5Z", "2020-11-01T06:30:00.5Z"),
        # A clock that runs fast.
        "2040-01-01T00:00:00Z",
    ]
    record(post(occurred_at="2020-06-01T10:00:04.9Z"), *[edit(body=at, occurred_at=at) for at in times])
    record(edit(body="The last"))
    entries = owner.get(entity_url("post", "p1", "history")).context["entries"][::-1]
    assert [entries[n].when for n in (1, 4, 5)] == [
        *("1 Jun 2020, 06:00:05 EDT", "1 Nov 2020, 01:30:00 EDT", "1 Nov 2020, 01:30:00 EST")
    ]
    shown = [owner.get(entity_url("post", "p1"), {"at": entry.when}).context["shown_version"] for entry in entries]
    assert shown == list(range(1, 9))
    assert owner.get(entity_url("post", "p1"), {"at": "2020-06-01T06:00:05"}).context["shown_version"] == 2


def test_time_that_the_zone_cannot_express_is_shown_in_utc(owner):
    record(post(occurred_at="0001-01-01T00:00:00Z"))
    relay.seal()
    for url in ("/admin/content/post/", "/admin/events/", entity_url("post", "p1", "history")):
        assert "1 Jan 0001, 00:00" in owner.get(url).text
