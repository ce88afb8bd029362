import pytest

from ledger import reading
from ledger.delivery.handlers import subscriber
from ledger.delivery.models import Subscriber
from ledger.recorder import record
from tests.support.accounts import refusal, staff_with
from tests.support.delivery import deliver
from tests.support.facts import order


def test_secret_is_shown_once_and_signs_the_messages(api, receiver):
    operator, body = api("operator"), {"url": receiver.url, "event_types": ["order.*"]}
    made, repeat = operator.post("subscriptions/", body, key="k"), operator.post("subscriptions/", body, key="k")
    assert (made.status_code, repeat.status_code) == (201, 200)
    subscription = made.json()
    secret = subscription.pop("secret")
    assert subscription.items() >= (body | {"status": "active"}).items()
    assert [repeat.json()] == operator.get("subscriptions/").json()["results"] == [subscription]
    record(order())
    deliver()
    assert len(receiver.verified(secret)) == 1
    (created,) = reading.history("outbox.subscription", subscription["id"])
    assert created.stored.actor_id == operator.token.id


@pytest.mark.parametrize("role", ["platform", "moderator", "privacy_officer", "auditor"])
def test_only_operators_change_subscriptions(api, receiver, webhook, role):
    client = api(role)
    paths = [f"subscriptions/{webhook.id}/{act}/" for act in ("pause", "rewind", "retry", "test", "rotate-secret")]
    answers = [client.post(path) for path in [*paths, "subscriptions/", f"dead-letters/{webhook.id}/skip/"]]
    assert {answer.status_code for answer in [*answers, client.delete(f"subscriptions/{webhook.id}/")]} == {403}
    reads = {client.get(path).status_code for path in ("subscriptions/", "dead-letters/")}
    assert reads == {200 if role == "auditor" else 403}


def test_credentials_in_a_url_are_not_for_every_reader(api, receiver):
    operator = api("operator")
    url = receiver.url.replace("//", "//robot:p@ss@") + "?token=t@k"
    made = operator.post("subscriptions/", {"url": url, "event_types": ["*"]}).json()
    assert made["url"] == url.replace("robot:p@ss", "***")
    assert api("auditor").get(f"subscriptions/{made['id']}/").json()["url"] == receiver.url.removesuffix("/hook")


def test_loopback_is_refused_unless_it_is_listed(settings, api, receiver):
    settings.MODLEDGER_WEBHOOK_NETWORKS = []
    answer = api("operator").post("subscriptions/", {"url": receiver.url, "event_types": ["*"]})
    assert refusal(answer) == (400, "invalid", "url")


def test_bad_input_is_refused_by_field_and_adds_nothing(api, receiver):
    operator = api("operator")
    bad = {
        "url": [None, "", 7, [], "ftp://127.0.0.1/", "http://127.0.0.1/\0"],
        "event_types": [None, [], "*", [""], [None], [{}], ["a\0"], ["x" * 513], [str(n) for n in range(101)]],
        "position": [-1, 10**6, 10**30, "soon", True, 1.5],
        "secret": ["mine"],
    }
    for name, values in bad.items():
        for value in values:
            answer = operator.post("subscriptions/", {"url": receiver.url, "event_types": ["*"], name: value})
            status, code, field = refusal(answer)
            assert (status, code, field.partition(".")[0]) == (400, "invalid", name), value
    assert not Subscriber.objects.exists()
    for path in ("subscriptions/none/pause/", "subscriptions/%00/pause/", "dead-letters/none/retry/"):
        assert operator.post(path).status_code == 404
    assert operator.get("dead-letters/none/").status_code == 404
    assert operator.get("dead-letters/", subscription_id="\0").status_code == 400


def test_webhook_is_started_in_the_past_paused_rewound_tested_and_deleted(api, receiver):
    operator = api("operator")
    record(order())
    deliver()
    made = operator.post("subscriptions/", {"url": receiver.url, "event_types": ["order.*"], "position": 0}).json()
    path = f"subscriptions/{made['id']}/"
    assert made["lag"] == 1
    deliver()
    assert operator.post(f"{path}pause/").json()["status"] == "paused"
    assert refusal(operator.post(f"{path}pause/")) == (409, "invalid_transition", None)
    assert operator.post(f"{path}rewind/", {"position": 0}).json()["lag"] == 1
    assert operator.post(f"{path}resume/").json()["status"] == "active"
    deliver()
    assert receiver.places == [("o1", 1), ("o1", 1)]
    assert operator.post(f"{path}rotate-secret/").json()["secret"] != made["secret"]
    receiver.answer = lambda data: 401
    assert operator.post(f"{path}test/").json() == {"delivered": False, "error": "It answered 401."}
    assert (operator.delete(path).status_code, operator.get(path).status_code) == (204, 404)


def test_dead_letters_are_listed_retried_and_skipped(settings, api, receiver, webhook):
    settings.MODLEDGER_DELIVERY_ATTEMPTS = 1
    operator = api("operator")
    receiver.answer = lambda data: 500
    record(order("a"), order("b"), order("c"))
    deliver(failing=True)
    c, b, a = operator.get("dead-letters/", subscription_id=webhook.id).json()["results"]
    assert (a["aggregate_id"], a["status"], a["attempts"], a["last_error"]) == ("a", "dead", 1, "It answered 500.")
    receiver.answer = lambda data: 204
    assert operator.post(f"dead-letters/{a['id']}/retry/").json()["status"] == "retrying"
    assert operator.post(f"dead-letters/{b['id']}/skip/").json()["status"] == "skipped"
    deliver(failing=True)
    assert operator.get("dead-letters/").json()["results"] == [c]
    assert operator.get(f"dead-letters/{a['id']}/").json()["status"] == "delivered"
    assert operator.post(f"subscriptions/{webhook.id}/retry/").json()["dead_letters"] == 0
    deliver()
    assert receiver.places == [("a", 1), ("c", 1)]


def test_handlers_dead_letter_does_not_name_an_event_that_its_reader_may_not_see(settings, api, admin_as):
    settings.MODLEDGER_DELIVERY_ATTEMPTS = 1
    operator, auditor, page = api("operator"), api("auditor"), admin_as("operator")
    deliver()
    subscriber("audit", event_types=["*"])(lambda event: 1 / 0)
    staff = staff_with()
    deliver(failing=True)
    assert [each["id"] for each in operator.get("subscriptions/", kind="handler").json()["results"]] == ["audit"]
    assert [each["aggregate_id"] for each in auditor.get("dead-letters/").json()["results"]] == [staff.id]
    assert [each["aggregate_id"] for each in operator.get("dead-letters/").json()["results"]] == [None]
    assert "Not for your role" in page.get("/admin/dead-letters/").text
