import json
from datetime import UTC, datetime

import pytest

from ledger.delivery.models import Delivery
from ledger.integrity.installation import after_restore
from ledger.recorder import record
from moderation.transparency.models import Link
from tests.support import transparency_database as stand_in
from tests.support.accounts import refusal
from tests.support.background import drift
from tests.support.delivery import deliver, skip_the_wait
from tests.support.facts import post, shared_data
from tests.support.moderating import done, made
from tests.support.operations import erase, sealed_events
from tests.support.receiver import LOOPBACK

PATH = "transparency/database/"


@pytest.fixture
def eu(settings):
    settings.MODLEDGER_WEBHOOK_NETWORKS = [LOOPBACK]
    with stand_in.TransparencyDatabase() as running:
        yield running


@pytest.fixture
def operator(api, eu):
    client = api("operator")
    made(client.post(PATH, {"url": f"{eu.url}/api/v1/", "token": eu.token}))
    return client


def test_stand_in_takes_the_commissions_example_and_our_codes_and_refuses_what_is_wrong():
    example = json.loads(shared_data("dsa/api-example.json").read_text())
    good = example["request"]
    assert stand_in.errors_in(good) == {}
    assert set(stand_in.kept(good)) == set(good) & set(example["response_201"])
    assert set().union(*stand_in.categories.KEYWORDS.values()) <= stand_in.VALUES["category_specification"]
    wrong = {"puid": "a:b", "category": "SPAM", "application_date": "2019-12-31", "decision_facts": "x" * 5001}
    assert set(stand_in.errors_in(good | wrong | {"content_type": ["CONTENT_TYPE_OTHER"]})) == {
        *wrong,
        "content_type_other",
    }


def test_each_restriction_is_published_with_the_rules_words_and_nothing_about_anybody(desk, eu, operator):
    law = {"ground": "law", "reference": "StGB 263", "category": "scams_and_fraud", "keyword": "phishing"}
    made(operator.post("rules/", {"id": "fraud", "title": "No fraud", "text": "Deceive nobody. " * 200} | law))
    done(desk.resolve(desk.report(), actions=["hide", "lock", "warn"], reason="Ada sold pills", rule="fraud"))
    timed = desk.suspend(valid_to="2037-06-01T00:00:00Z", automated=True)
    desk.suspend("u2", valid_to="2040-01-01T00:00:00Z")
    made(desk.ann.post("muted-reporters/", {"user_id": "u2", "reason": "Bo cries wolf"}))
    desk.act("restore")
    elsewhere = {"external_id": "x", "action": "hide", "target_type": "post", "target_id": "p1"}
    made(desk.platform.post("external-decisions/", elsewhere | {"decided_at": datetime.now(UTC)}))
    erase("u1")
    deliver()

    hide, lock, suspension, long_suspension, mute = eu.statements.values()
    today = datetime.now(UTC).date().isoformat()
    assert hide == {
        "decision_visibility": ["DECISION_VISIBILITY_CONTENT_DISABLED"],
        "decision_ground": "DECISION_GROUND_ILLEGAL_CONTENT",
        "illegal_content_legal_ground": "StGB 263",
        "illegal_content_explanation": ("Deceive nobody. " * 200)[:1999] + "…",
        "decision_facts": "The content was hidden from other members. The ground was: StGB 263",
        "category": "STATEMENT_CATEGORY_SCAMS_AND_FRAUD",
        "category_specification": ["KEYWORD_PHISHING"],
        "content_type": ["CONTENT_TYPE_TEXT"],
        "content_date": today,
        "application_date": today,
        "territorial_scope": stand_in.categories.COUNTRIES,
        "source_type": "SOURCE_TYPE_OTHER_NOTIFICATION",
        "automated_detection": "No",
        "automated_decision": "AUTOMATED_DECISION_NOT_AUTOMATED",
        "puid": hide["puid"],
    }
    assert lock["decision_visibility"] == ["DECISION_VISIBILITY_CONTENT_INTERACTION_RESTRICTED"]
    assert (suspension["end_date_account_restriction"], suspension["automated_detection"]) == ("2037-06-01", "Yes")
    assert "end_date_account_restriction" not in long_suspension
    assert mute["decision_provision"] == "DECISION_PROVISION_PARTIAL_SUSPENSION"
    published, log = json.dumps(eu.statements, ensure_ascii=False), sealed_events()
    ids = {each for event in log for each in (event.event_id, event.actor_id) if each} | {timed["id"], "u1", "u2", "p1"}
    secrets = {"Ada", "wolf", "adverts", *ids, *(each.replace("-", "") for each in ids)}
    assert [each for each in secrets if each in published] == []
    assert eu.token not in f"{log}{list(Link.objects.values())}{operator.get(PATH).text}"
    assert done(operator.get(f"transparency/submissions/{timed['id']}/"))["puid"] == suspension["puid"]
    assert not drift()


def test_backlog_goes_in_batches_and_a_lost_answer_publishes_nothing_twice(desk, eu, operator):
    record(*(post(f"b{n}") for n in range(105)))
    targets = {"target_type": "post", "target_ids": [f"b{n}" for n in range(105)]}
    made(desk.ann.post("bulk-actions/", {"action": "hide", "reason": "Adverts"} | targets))
    sealed_events()
    assert done(operator.get(PATH))["backlog"] == 105
    eu.answers_to_lose = 1
    deliver()
    assert (eu.calls, done(operator.get(PATH))["accepted"]) == ([100], 0)
    skip_the_wait()
    deliver()
    now = done(operator.get(PATH))
    assert (len(eu.statements), now["accepted"], now["backlog"], now["trouble"]) == (105, 105, 0, "")
    assert len(set(eu.asked) & set(eu.statements)) == 100
    assert eu.calls == [100, 100, 5]


def test_statement_waits_through_every_kind_of_trouble_which_is_named(desk, eu, operator):
    desk.act()
    for name, value, words in (
        ("outage", 429, "429"),
        ("outage", 503, "503"),
        ("outage", 200, "Check the address"),
        ("locked", True, "still busy"),
        ("token", "2|a-newer-token", "refused the token"),
    ):
        eu.outage, eu.locked = None, False
        setattr(eu, name, value)
        skip_the_wait()
        deliver(failing=True)
        now = done(operator.get(PATH))
        assert (words in now["trouble"], now["backlog"], now["accepted"], eu.statements) == (True, 1, 0, {}), now
    assert "transparency_database_up 0.0" in operator.get("/metrics").text
    Delivery.objects.update(status="dead", due_at=None)
    made(operator.post(PATH, {"url": eu.url, "token": eu.token}))
    deliver()
    assert (len(eu.statements), done(operator.get(PATH))["backlog"]) == (1, 0)


def test_refusal_waits_in_a_list_with_its_cause_and_holds_up_no_other(desk, eu, operator, admin_as):
    eu.errors_in = lambda one: {"decision_account": ["<b>Not today.</b>"]} if "decision_account" in one else {}
    first, second = desk.suspend(), desk.suspend("u2")
    desk.act()
    deliver()
    failures = [(one["id"], one["cause"]) for one in done(operator.get(PATH))["failures"]]
    assert failures == [(one["id"], "decision_account: <b>Not today.</b>") for one in (first, second)]
    assert len(eu.statements) == 1
    browser = admin_as("operator")
    for url in ("/admin/transparency-database/", "/admin/transparency/submission/"):
        assert "&lt;b&gt;Not today." in browser.get(url).text
    assert "refused or waiting" in browser.get("/admin/").text

    eu.errors_in = stand_in.errors_in
    done(operator.post(f"transparency/submissions/{first['id']}/retry/"))
    done(operator.post(f"transparency/submissions/{second['id']}/give-up/"))
    deliver()
    assert (len(eu.statements), done(operator.get(PATH))["failures"]) == (2, [])
    assert operator.post(f"transparency/submissions/{first['id']}/retry/").status_code == 409


def test_operator_sees_what_would_be_published_and_only_what_is_decided_while_it_is_on_is_sent(desk, eu, api, admin_as):
    operator, browser, form = api("operator"), admin_as("operator"), "/admin/transparency-database/do/start/"
    assert done(operator.get(PATH))["preview"]["is_example"]
    desk.act()
    (previewed,) = done(operator.get(PATH))["preview"]["statements"]
    assert previewed["incompatible_content_ground"] in browser.get(form).text
    assert browser.post(form, {"url": eu.url, "token": eu.token}).url == "/admin/transparency-database/"
    deliver()
    assert eu.statements == {}

    desk.act("restore")
    desk.act()
    deliver()
    ((puid, sent),) = eu.statements.items()
    assert sent == previewed | {"puid": puid}
    assert not done(operator.post(f"{PATH}stop/"))["sending"]
    desk.suspend()
    made(operator.post(PATH, {"url": eu.url, "token": eu.token}))
    deliver()
    assert list(eu.statements) == [puid]


def test_wrong_token_or_address_is_refused_and_a_private_address_needs_allowing(eu, api, settings):
    operator = api("operator")
    for field, value in (("token", "wrong"), ("token", "a b"), ("url", "ftp://127.0.0.1"), ("url", f"{eu.url}/?a=1")):
        answer = operator.post(PATH, {"url": eu.url, "token": eu.token, field: value})
        assert refusal(answer)[2] == field
    assert operator.post(f"{PATH}stop/").status_code == 409
    settings.MODLEDGER_WEBHOOK_NETWORKS = []
    assert "MODLEDGER_WEBHOOK_NETWORKS" in made(operator.post(PATH, {"url": eu.url, "token": eu.token}))["trouble"]
    assert eu.asked == []


def test_restored_copy_sends_nothing_and_a_stop_records_what_it_drops(desk, eu, operator):
    desk.act()
    assert any("transparency_database" in (step() or "") for step in after_restore)
    deliver()
    assert (eu.statements, done(operator.get(PATH))["paused"]) == ({}, True)

    done(operator.post(f"{PATH}stop/"))
    assert sealed_events()[-1].payload == b'{"backlog":1}'


def test_software_that_decides_a_members_report_did_not_detect_it(desk, eu, operator):
    decision = {"resolution": "upheld", "actions": ["hide"], "reason": "Spam", "automated": True}
    done(desk.ann.post(f"cases/{desk.report()['case_id']}/resolve/", decision))
    deliver()
    (sent,) = eu.statements.values()
    assert (sent["automated_detection"], sent["automated_decision"]) == ("No", "AUTOMATED_DECISION_FULLY")
