from datetime import UTC, datetime

from ledger.runtime import context
from tests.support.accounts import refusal
from tests.support.moderating import done, made

SPAM = {"id": "spam", "title": "No spam", "text": "Do not advertise."}


def test_statement_has_what_article_17_asks_and_nothing_of_the_reporter(desk, api):
    made(api("operator").post("rules/", SPAM))
    report = desk.report("the-reporter", details="I am their neighbour")
    decision = {"actions": ["suspend"], "reason": "Ten adverts", "rule": "spam", "automated": True}
    done(desk.resolve(report, valid_to="2999-01-01", **decision))
    answer = desk.platform.get("statements/", user_id="u1")
    (statement,) = answer.json()["results"]
    expected = {
        "decision_id": desk.read("suspensions/")[0]["id"],
        "restriction": "suspend",
        "duration": "timed",
        "valid_to": "2999-01-01T00:00:00Z",
        "facts": "Ten adverts",
        "source": "report",
        "automated": True,
        "rule": SPAM | {"ground": "terms", "reference": None},
    }
    assert {name: statement[name] for name in expected} == expected
    assert statement["appeal"]["open"] is True
    assert "six months" in statement["appeal"]["how"]
    for secret in ("the-reporter", "neighbour", report["id"], report["case_id"], desk.ann.token.id):
        assert secret not in answer.text


def test_statement_keeps_the_words_that_the_rule_had(desk, api):
    operator = api("operator")
    made(operator.post("rules/", SPAM))
    hide = desk.act(rule="spam")
    done(operator.post("rules/", SPAM | {"text": "Reworded."}))
    assert [rule["id"] for rule in desk.read("rules/")] == ["general", "spam"]
    done(operator.post("rules/spam/retire/"))
    assert desk.read(f"statements/{hide['id']}/")["rule"]["text"] == "Do not advertise."
    assert refusal(desk.try_act(rule="spam")) == (400, "invalid", "rule")


def test_rule_that_rests_on_the_law_names_the_provision(api):
    assert refusal(api("operator").post("rules/", SPAM | {"ground": "law"})) == (400, "invalid", "reference")


def test_statements_page_through_actions_and_suspensions_of_one_member(desk):
    theirs = [desk.act(), desk.suspend(), desk.act("warn"), desk.suspend(), desk.act("lock", "t1", "thread")]
    desk.act("restore"), desk.suspend("u2")
    seen, path = [], "statements/?user_id=u1&limit=2"
    while path:
        page = done(desk.platform.get(path))
        seen, path = seen + [one["decision_id"] for one in page["results"]], page["next"]
    assert seen == [decision["id"] for decision in theirs][::-1]
    assert refusal(desk.platform.get("statements/", cursor="x")) == (400, "invalid", "cursor")


def test_statement_follows_the_appeal(desk):
    hide = desk.act()
    done(desk.judge(desk.appeal(hide)))
    statement = desk.read(f"statements/{hide['id']}/")
    assert (statement["status"], statement["source"]) == ("reversed", "own_initiative")
    assert [statement["appeal"][name] for name in ("open", "status", "reason")] == [False, "overturned", "Reviewed"]


def test_statement_stops_saying_that_a_restored_post_is_hidden(desk):
    def standing(action):
        statement = desk.read(f"statements/{action['id']}/")
        return statement["status"], statement["lifted_at"]

    first, restore, second = desk.act(), desk.act("restore"), desk.act()
    assert (standing(first), standing(second)) == (("lifted", restore["created_at"]), ("active", None))
    done(desk.reverse(restore))
    assert standing(first) == ("active", None)


def test_decision_on_a_reported_target_says_that_a_report_led_to_it(desk):
    unprompted = desk.act("warn"), desk.suspend()
    desk.report(), desk.report(target="u1", target_type="user")
    sources = [desk.read(f"statements/{one['id']}/")["source"] for one in (*unprompted, desk.act(), desk.suspend())]
    assert sources == ["own_initiative", "own_initiative", "report", "report"]


def test_statements_are_filtered_by_date(desk):
    with context.as_of(datetime(2020, 5, 1, tzinfo=UTC)):
        old = desk.suspend()
    new = desk.act()
    found = [desk.read("statements/", **{f"valid_from_{side}": "2021-01-01"}) for side in ("before", "after")]
    assert [[each["id"] for each in page] for page in found] == [[old["id"]], [new["id"]]]
