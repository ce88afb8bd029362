import re
from pathlib import Path

import pytest
from django.db import connections

from ledger.delivery.models import Subscriber
from ledger.delivery.webhooks.sender import Webhook
from ledger.identity.models import Token
from ledger.recorder import record
from moderation.models import Suspension
from tests.access.endpoints import all_endpoints
from tests.support.background import in_thread
from tests.support.database import count_events
from tests.support.facts import member, post
from tests.support.processes import ROOT
from tests.support.receiver import Receiver

SUSPEND = "/admin/moderation/suspend/u1/"
SUSPENSION = {"reason": "Spam", "rule": "general", "length": "7"}


@pytest.fixture
def owner(admin_as):
    record(member("u1", "ada"), post())
    return admin_as("owner")


def opened(client, url):
    return {"form_key": re.search(r'name="form_key" value="(.+?)"', client.get(url).text)[1]}


def acts_once(client, url, fields):
    fields, before = opened(client, url) | fields, count_events()
    first = client.post(url, fields)
    acted = count_events()
    assert acted > before, first.context and first.context["form"].errors
    assert "Nothing was done again" in client.post(url, fields, follow=True).text
    assert count_events() == acted


@pytest.mark.parametrize(
    ("url", "fields"),
    [
        ("/admin/identity/token/do/issue", {"name": "forum", "role": "platform"}),
        ("/admin/moderation/act/warn/user/u1/", {"reason": "Spam", "rule": "general"}),
        (SUSPEND, SUSPENSION),
        ("/admin/privacy/hold/do/place", {"resource_type": "post", "resource_id": "p1", "reason": "A court asked"}),
        ("/admin/keys/rotate/signing/", {}),
        ("/admin/forks/fork/do/create", {"name": "trial"}),
        ("/admin/bundles/do/export/", {}),
    ],
)
def test_form_sent_again_does_nothing(owner, url, fields):
    acts_once(owner, url, fields)


def test_webhook_forms_act_once_and_never_call_out_in_a_transaction(owner, api, monkeypatch, settings):
    settings.MODLEDGER_WEBHOOK_NETWORKS = ["127.0.0.0/8"]
    in_transaction, send = [], Webhook.send

    def watched(target, events):
        in_transaction.append(connections["default"].in_atomic_block)
        return send(target, events)

    monkeypatch.setattr(Webhook, "send", watched)
    with Receiver() as receiver:
        acts_once(owner, "/admin/subscribers/do/add", {"url": receiver.url, "event_types": "*"})
        (webhook,) = [subscriber for subscriber in Subscriber.objects.all() if subscriber.is_webhook]
        for command in ("test", "rotate"):
            acts_once(owner, f"/admin/subscribers/{webhook.id}/do/{command}/", {})
        client = api("owner").client
        answer = client.post(f"/api/v1/subscriptions/{webhook.id}/test/", headers={"Idempotency-Key": "k"})
    assert (answer.json()["delivered"], in_transaction) == (True, [False, False])


def test_refused_form_can_be_corrected_and_another_opening_acts_again(owner):
    url, fields = "/admin/identity/token/do/issue", {"name": "forum", "role": "platform"}
    key = opened(owner, url)
    assert owner.post(url, key | fields | {"expires_at": "2001-01-01"}).context["form"].errors
    owner.post(url, key | fields)
    owner.post(url, opened(owner, url) | fields)
    assert Token.objects.count() == 2


def test_download_can_be_asked_for_again_from_the_same_page(owner):
    url = "/admin/bundles/do/export-readable/"
    key = opened(owner, url)
    first, second = (b"".join(owner.post(url, key).streaming_content) for _ in range(2))
    assert b"modledger-bundle" in first
    assert b"modledger-bundle" in second


def test_two_sendings_at_once_act_once(owner):
    fields = opened(owner, SUSPEND) | SUSPENSION
    sendings = [in_thread(lambda: owner.post(SUSPEND, fields).status_code) for _ in range(3)]
    assert ([sending.result(30) for sending in sendings], Suspension.objects.count()) == ([302] * 3, 1)


def test_every_form_of_the_url_map_that_names_no_entity_has_a_key(owner):
    urls = [
        each.url for each in all_endpoints() if each.method == "GET" and "/do/" in each.path and "ID" not in each.path
    ]
    assert len(urls) > 10
    assert [url for url in urls if 'name="form_key"' not in owner.get(url).text] == []


def test_only_forms_that_are_safe_to_repeat_have_no_key():
    without = {
        Path(page).name
        for app in ("ledger", "moderation", "privacy", "attachments")
        for page in (ROOT / app).rglob("*.html")
        for form in re.findall(r'method="post".*?</form>', page.read_text(), re.DOTALL)
        if "{% form_key %}" not in form
    }
    # Logging in, marking as read, cancelling a job, and taking, releasing or skipping a case.
    assert without == {"login.html", "two_step.html", "inbox.html", "progress.html", "case.html", "queue.html"}
