import pytest

from tests.support.accounts import refusal
from tests.support.moderating import done, made

LISTS = ("reports", "cases", "actions", "bulk-actions", "suspensions", "rules", "statements", "appeals")


@pytest.mark.parametrize("resource", LISTS)
def test_unknown_or_odd_ids_and_filters_never_give_a_500(desk, resource):
    assert desk.ann.get(f"{resource}/unknown/").status_code == 404
    assert desk.ann.get(f"{resource}/a%00b/").status_code in (400, 404)
    for name in ("user_id", "target_id", "status", "cursor"):
        assert desk.ann.get(f"{resource}/", **{name: "a\0b"}).status_code in (200, 400)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("actions/", {"action": "hide", "target_type": "post", "target_id": "p1"}),
        ("bulk-actions/", {"action": "hide", "target_type": "post", "target_ids": ["p1"]}),
        ("suspensions/", {"user_id": "u1", "valid_to": "2999-01-01"}),
        ("muted-reporters/", {"user_id": "u2"}),
    ],
)
def test_repeated_request_acts_once(desk, path, body):
    first = made(desk.ann.post(path, body | {"reason": "Spam"}, key="k"))
    assert done(desk.ann.post(path, body | {"reason": "Spam"}, key="k")) == first
    assert len(desk.read(path)) == 1
    assert refusal(desk.ann.post(path, body | {"reason": "Other"}, key="k"))[1] == "idempotency_conflict"


def test_repeated_decision_gives_the_first_answer(desk):
    path = f"reports/{desk.report()['id']}/resolve/"
    body = {"resolution": "upheld", "actions": ["hide"], "reason": "Spam"}
    assert done(desk.ann.post(path, body, key="k")) == done(desk.ann.post(path, body, key="k"))


def test_choice_that_is_half_a_surrogate_pair_is_refused_in_words(desk):
    answer = desk.ann.post(f"cases/{desk.report()['case_id']}/resolve/", rb'{"resolution": "x", "actions": ["\ud800"]}')
    assert (answer.status_code, answer.json()["field"]) == (400, "actions.0")
