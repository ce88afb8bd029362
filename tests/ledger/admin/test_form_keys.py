import re
from pathlib import Path

import pytest
from django.contrib import admin
from django.contrib.admin.utils import quote
from django.db import connections

from ledger.delivery.models import Delivery, Subscriber
from ledger.delivery.webhooks.sender import Webhook
from ledger.identity.events import TotpEnabled
from ledger.identity.models import StaffSecret, Token, TokenSecret
from ledger.jobs.models import Job
from ledger.models import RequestKey
from ledger.recorder import WorkflowEvent, record
from ledger.site import demo
from moderation.connectors import events as connectors
from moderation.models import Suspension
from moderation.transparency import events as transparency
from tests.access.endpoints import all_endpoints
from tests.support.accounts import as_operator, staff_with
from tests.support.background import in_thread
from tests.support.database import count_events
from tests.support.delivery import deliver
from tests.support.facts import member, post
from tests.support.moderating import made
from tests.support.processes import ROOT
from tests.support.receiver import Receiver

SUSPEND = "/admin/moderation/suspend/u1/"
SUSPENSION = {"reason": "Spam", "rule": "general", "valid_to": "7"}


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


# What a person would type, by the field's name. Any other gets its initial value, its last choice, or a word.
TYPED = {
    **dict.fromkeys(("user_id", "reporter_id", "resource_id"), "u5"),
    **{"resource_type": "user", "target_type": "post", "target_id": "p5", "action": "warn", "days": "30"},
    **{"username": "newcomer", "role": "auditor", "before": "2001-01-01", "categories": "", "due_at": ""},
    **{"good_faith": "on", "email": "nora@mail.example"},
}
# Sending it again is the point of a download, and a bundle's upload has its own test.
NOT_SENT = ("/do/download/", "/do/export-readable/", "/do/import/")


def filled_in(form, typed):
    def value(field):
        choices = [value for value, _ in getattr(field.field, "choices", ()) if value]
        if field.name == "permissions":
            return "content.view_post"
        if field.name in typed or field.value() is not None or not field.field.required:
            return typed.get(field.name, field.value()) or ""
        return choices[-1] if choices else "word"

    return {field.name: typed_in for field in form if (typed_in := value(field)) != ""}


def effects():
    return (
        # Each view of a private case is recorded.
        count_events() - count_events("moderation.private_content_read"),
        Job.objects.count(),
        TokenSecret.objects.count(),
        list(StaffSecret.objects.values("password")),
    )


def ids_for(path):
    """The ids that may stand in a path of the URL map."""
    for model in admin.site._registry:
        if path.startswith(f"/admin/{model._meta.app_label}/{model._meta.model_name}/ID/do/"):
            return [quote(str(pk)) for pk in model.objects.order_by("-pk").values_list("pk", flat=True)]
    others = {"subscribers": Subscriber.objects.exclude(event_types=None), "dead-letters": Delivery.objects.all()}
    return [str(row.id) for row in others[path.split("/")[2]]] if "ID" in path else [""]


def test_every_command_of_the_url_map_acts_once_however_often_its_form_is_sent(admin_as, api, settings, receiver):
    settings.MODLEDGER_DELIVERY_ATTEMPTS = 1
    demo.load()
    owner, rest = admin_as("owner"), api("owner")
    # Something for each command to act on that the demo lacks.
    receiver.answer = lambda data: 500
    for _ in range(2):
        made(rest.post("subscriptions/", {"url": receiver.url, "event_types": ["appeal.filed"], "position": 0}))
    deliver(failing=True)
    made(rest.post("roles/", {"name": "reader", "permissions": ["content.view_post"]}))
    made(rest.post("muted-reporters/", {"user_id": "u6", "reason": "Noise"}))
    made(rest.post("bulk-actions/", {"action": "hide", "target_type": "post", "target_ids": ["p6"], "reason": "Spam"}))
    for _ in range(3):
        made(rest.post("privacy/deletions/", {"resource_type": "post", "resource_id": f"p3{_}"}))
    made(rest.post("connections/", {"name": "forum", "platform": "discourse", "url": receiver.url, "api_key": "k"}))
    for name in ("a", "b", "c"):
        asked = connectors.EnforcementRequested("forum", "lock", "thread", f"forum:{name}")
        record(*(WorkflowEvent(name, step) for step in (asked, connectors.EnforcementAnswered("manual"))))
        record(WorkflowEvent(name, transparency.SubmissionRefused(name, "Invalid")))
    receiver.answer = lambda data: 404
    made(rest.post("transparency/database/", {"url": receiver.url, "token": "t"}))
    colleague = staff_with("moderator")
    with as_operator():
        record(WorkflowEvent(colleague.id, TotpEnabled()))
    warning = made(
        rest.post("actions/", {"action": "warn", "target_type": "user", "target_id": "u7", "reason": "Rude"})
    )
    typed = TYPED | {"url": receiver.url, "decision_id": warning["id"], "appellant_id": "u7", "staff_id": colleague.id}
    typed["assigned_moderator_user_id"] = colleague.id

    paths = [each.path for each in all_endpoints() if each.method == "POST" and re.search("/do/|/rotate/", each.path)]
    paths = [path for path in paths if not path.endswith(NOT_SENT) and not path.endswith("/ID/")]
    # What makes a thing goes first, and what ends it last.
    last = ["stop", "change", "delete", "retire", "unblock", "deactivate", "reactivate"]
    paths.sort(
        key=lambda path: ("ID" in path or "stop" in path, [f"/{name}/" in f"{path}/" for name in reversed(last)])
    )
    never_acted = set(paths)
    for path in paths:
        for url in (path.replace("ID", each) for each in ids_for(path)):
            page = owner.get(url)
            if page.status_code != 200:
                continue
            fields = filled_in(page.context["form"], typed | ({"role": "operator"} if "binding" in path else {}))
            fields |= {"user_id": "u8"} if "flagger" in path else {}
            fields |= {"url": "nats://127.0.0.1:4222/events"} if "add-stream" in path else {}
            fields |= {"name": "Nora"} if "/notice/" in path else {}
            fields |= {"words_text": "casino"} if "/automation/" in path else {}
            fields, keys = fields | opened(owner, url), RequestKey.objects.count()
            owner.post(url, fields)
            if RequestKey.objects.count() > keys:
                after = effects()
                again = owner.post(url, fields, follow=True)
                assert effects() == after, url
                assert "Nothing was done again" in again.text, url
                never_acted.remove(path)
                break
    assert len(paths) > 55
    assert not never_acted, "\n".join(never_acted)


@pytest.mark.parametrize(
    ("url", "fields"),
    [
        ("/admin/moderation/act/warn/user/u1/", {"reason": "Spam", "rule": "general"}),
        (SUSPEND, SUSPENSION),
        ("/admin/moderation/mute/u1/", SUSPENSION),
        ("/admin/keys/rotate/signing/", {}),
    ],
)
def test_form_on_a_page_of_its_own_acts_once(owner, url, fields):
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
        (webhook,) = [subscriber for subscriber in Subscriber.objects.all() if subscriber.is_subscription]
        for command in ("test", "rotate-secret"):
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


def test_only_forms_that_are_safe_to_repeat_have_no_key():
    without = {
        Path(page).name
        for app in ("ledger", "moderation", "privacy", "attachments")
        for page in (ROOT / app).rglob("*.html")
        for form in re.findall(r'method="post".*?</form>', page.read_text(), re.DOTALL)
        if "{% form_key %}" not in form
    }
    # Logging in, marking as read, cancelling a job, and taking, releasing or skipping a case.
    staff = {"login.html", "two_step.html", "inbox.html", "progress.html", "case.html", "queue.html"}
    # A decision takes one appeal, and a member has one open request of each kind.
    assert without == staff | {"redress.html", "data.html"}
