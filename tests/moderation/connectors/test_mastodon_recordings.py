"""What a real Mastodon 4.6 answered, and the webhook in its documentation."""

import json
from datetime import UTC, datetime
from email.message import Message

import msgspec
import pytest

from moderation.connectors.mastodon import api, translator
from moderation.connectors.records import FLAG, ITEM, USER, Fetch, Flag, Member, Ref, Restriction
from moderation.connectors.session import Response
from tests.support.facts import shared_data
from tests.support.mastodon import Mastodon


def recorded(name, method, part):
    exchanges = json.loads(shared_data(f"mastodon/api/{name}.json").read_text())
    return [one for one in exchanges if one["method"] == method and part in one["url"] and one["status"] == 200]


def test_documented_webhook_gives_a_flag_with_its_remote_status_and_no_address():
    found = translator.of_webhook(json.loads(shared_data("mastodon/webhook-report.created.json").read_text()))
    (flag,) = [one for one in found if isinstance(one, Flag)]
    assert (flag.id, flag.reporter_id, flag.reason, flag.outcome) == ("8437", "123456789", "Don't be a meanie!", None)
    (status,) = flag.evidence
    assert (status.ref, status.fields, status.private) == (flag.target, {"text": "Here is some content"}, False)
    assert (status.author_id, status.edited_at) == ("123454321", datetime(2023, 10, 26, 11, 30, 31, tzinfo=UTC))
    names = [one.username for one in found if isinstance(one, Member)]
    assert names == ["bobisaburger", "cheeseperson@someothermastodonsite.com"]
    assert b"12.34.56.78" not in msgspec.json.encode(found)


def test_recorded_account_shows_each_restriction_in_turn():
    accounts = [one["body"] for one in recorded("admin_moderation", "GET", "/admin/accounts/")]
    in_force = [
        [one.kind for one in translator.of_account(account) if isinstance(one, Restriction) and one.in_force]
        for account in accounts
    ]
    # It was frozen, limited, marked as sensitive, and suspended.
    assert in_force == [["suspend"], ["hide"], [], ["suspend"]]
    assert translator.of_account(accounts[-1])[0].bio is msgspec.UNSET


def test_recorded_status_keeps_its_text_and_the_address_of_its_picture():
    status = recorded("admin_moderation", "GET", "/statuses/")[0]["body"]
    (item,) = translator.of_webhook({"event": "status.created", "object": status})
    assert item.fields == {"text": "oh no!", "media": status["media_attachments"][0]["url"]}
    assert abs(int(api.first_id_at(item.created_at)) - int(item.id)) < 1000 << 16


def test_recorded_report_is_a_flag_until_it_is_resolved():
    (report,) = recorded("admin_reports", "GET", "/admin/reports")[0]["body"]
    flag = translator.of_webhook({"event": "report.created", "object": report})[-1]
    assert (flag.target, flag.reason, flag.details) == (Ref(ITEM, "117020570302719057"), "other", "api crimes")
    on_account = translator.of_report(report | {"statuses": []}, is_closed=False)[-1]
    assert on_account.target == Ref(USER, "117020566092212359")
    resolved = recorded("admin_reports", "POST", "/resolve")[0]["body"]
    assert translator.of_webhook({"event": "report.updated", "object": resolved}) == [Fetch(Ref(FLAG, "1"))]


def test_recorded_headers_give_the_last_page_and_the_rate_limit():
    headers = Message()
    for name, value in recorded("admin_reports", "GET", "/admin/reports")[0]["headers"].items():
        headers[name] = value
    headers["Date"] = "Sat, 01 Aug 2026 13:49:58 GMT"
    response = Response(200, headers, b"")
    assert (api.next_max_id(response), api.share_left(response)) == (None, 299 / 300)
    assert api.seconds_to_reset(response) == pytest.approx(2.565127)


def test_stand_in_gives_no_field_that_the_real_one_lacks():
    def paths(value, prefix=""):
        if isinstance(value, list):
            return set().union(*(paths(one, prefix) for one in value))
        found = value.items() if isinstance(value, dict) else ()
        return {path for name, inner in found for path in (f"{prefix}.{name}", *paths(inner, f"{prefix}.{name}"))}

    with Mastodon() as site:
        site.report(site.me, site.me, site.post(site.me, "Hello"))
        ours = json.loads(site.webhooks[-1])
    documented = json.loads(shared_data("mastodon/webhook-report.created.json").read_text())
    real = paths(documented) | paths(recorded("admin_reports", "GET", "/admin/reports")[0]["body"], ".object")
    assert {path for path in paths(ours) - real if ".ips." not in path} == set()
