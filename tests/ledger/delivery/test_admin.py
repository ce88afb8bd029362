import re

from ledger.delivery.models import Delivery, Subscriber
from ledger.recorder import record
from tests.support.delivery import deliver
from tests.support.facts import order


def test_operator_adds_a_webhook_sees_its_secret_once_and_sends_a_test(admin_as, receiver):
    operator = admin_as("operator")
    page = operator.post("/admin/subscribers/do/add", {"url": receiver.url, "event_types": "order.*, post.*"})
    secret, webhook = re.search(r"whsec_[^<]+", page.text)[0], Subscriber.objects.get()
    assert webhook.event_types == ["order.*", "post.*"]
    path = f"/admin/subscribers/{webhook.id}/"
    page = operator.post(f"{path}do/test/", follow=True)
    assert "The receiver took the test." in page.text
    assert secret not in page.text
    assert len(receiver.verified(secret)) == 1
    receiver.answer = lambda data: 500
    assert "It answered 500." in operator.post(f"{path}do/test/").text
    assert "sent a test" in operator.get(re.search(r'href="([^"]+)">History', page.text)[1]).text


def test_refused_url_is_explained_on_the_form(settings, admin_as, receiver):
    settings.MODLEDGER_WEBHOOK_NETWORKS = []
    page = admin_as("operator").post("/admin/subscribers/do/add", {"url": receiver.url, "event_types": "*"})
    assert "MODLEDGER_WEBHOOK_NETWORKS does not list it" in page.text


def test_dead_letter_is_shown_as_text_and_retried_from_the_admin(settings, admin_as, receiver, webhook):
    settings.MODLEDGER_DELIVERY_ATTEMPTS = 1
    operator = admin_as("operator")
    receiver.answer = lambda data: 502
    record(order("<b>o1"))
    deliver(failing=True)
    for path in ("/admin/dead-letters/", f"/admin/subscribers/{webhook.id}/"):
        page = operator.get(path).text
        assert "It answered 502." in page
        assert "&lt;b&gt;o1" in page
    assert "1 dead letter<" in operator.get("/admin/").text
    receiver.answer = lambda data: 204
    operator.post(f"/admin/dead-letters/{Delivery.objects.get().id}/do/retry/")
    deliver()
    assert receiver.places == [("<b>o1", 1)]
    assert "Up to date" in operator.get("/admin/subscribers/").text


def test_commands_pause_resume_rewind_and_delete(admin_as, receiver, webhook):
    operator, path = admin_as("operator"), f"/admin/subscribers/{webhook.id}/do"
    assert "Paused" in operator.post(f"{path}/pause/", follow=True).text
    operator.post(f"{path}/resume/")
    deliver()
    operator.post(f"{path}/rewind/", {"position": 1})
    assert Subscriber.objects.values_list("paused", "position").get() == (False, 1)
    assert "no subscribers yet" in operator.post(f"{path}/delete/", follow=True).text


def test_auditor_only_looks_and_a_moderator_sees_nothing(admin_as, webhook):
    path, auditor = f"/admin/subscribers/{webhook.id}/", admin_as("auditor")
    page = auditor.get(path)
    assert (page.status_code, "/do/" in page.text, "/hook" in page.text) == (200, False, False)
    assert auditor.post(f"{path}do/pause/").status_code == 403
    assert admin_as("moderator").get(path).status_code == 403
