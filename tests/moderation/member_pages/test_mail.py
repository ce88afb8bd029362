from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone

from config import mail
from ledger.delivery.models import Delivery
from ledger.jobs.models import Job
from ledger.recorder import record
from ledger.runtime import context
from moderation.member_pages import messages, subscribers, tasks
from moderation.member_pages.models import Message
from moderation.services import actions
from tests.support import privacy
from tests.support.background import drift
from tests.support.delivery import deliver, skip_the_wait
from tests.support.facts import ago, fact
from tests.support.members import located, notice, profile, read, words
from tests.support.moderating import done, made
from tests.support.smtp import links_in

AUTHOR, NOTIFIER = "u1@mail.example", "nora@mail.example"


@pytest.fixture(autouse=True)
def _addresses(desk):
    record(profile(email=AUTHOR), located())


def told(desk, decision):
    return desk.read(f"statements/{decision['id']}/")["told"]


def test_each_person_is_mailed_each_step_once_in_their_language_and_in_nobodys_words(desk, mailbox, admin_as):
    given = notice(desk, language="fr", explanation="BUY PILLS", name="BUY PILLS")
    desk.report("u2")
    done(desk.resolve(given, actions=["hide", "suspend"], reason="BUY PILLS"))
    (hide,) = desk.read("actions/")
    deliver()
    done(desk.judge(desk.appeal(hide), "upheld"))
    deliver()
    assert not drift()
    assert mailbox.subjects(NOTIFIER) == [
        "Nous avons reçu votre notification",
        "Votre notification a fait l\N{RIGHT SINGLE QUOTATION MARK}objet d\N{RIGHT SINGLE QUOTATION MARK}une décision",
    ]
    assert mailbox.subjects(AUTHOR) == [
        "A moderation decision about you",
        "We received your appeal",
        "Your appeal was decided",
    ]
    assert not [one for _, one in mailbox.received if "PILLS" in str(one) or "forum.example/t" in one.get_content()]
    first, second = map(read, links_in(mailbox.to(AUTHOR)[0]))
    assert "hidden" in first + second
    assert "suspended" in first + second
    assert [one["told"] for one in desk.read("statements/")] == ["sent", "sent"]
    assert "went out by mail" in words(admin_as("moderator").get(f"/admin/moderation/action/{hide['id']}/change/"))


def test_bad_address_holds_up_nobody_and_only_a_passing_refusal_is_retried(desk, mailbox, caplog):
    addresses = {"u2": "gone@mail.example", "u3": "full@mail.example", "u4": "a@b.example, c@d.example", "u1": AUTHOR}
    record(*(profile(each, email=addresses[each]) for each in ("u2", "u3")))
    record(fact("user.registered", "u4", {"username": "four", "email": addresses["u4"]}))
    mailbox.refusals = {addresses["u2"]: "550 5.1.1 No gone@mail.example", addresses["u3"]: "452 full@mail.example"}
    suspensions = [desk.suspend(each) for each in addresses]
    deliver(failing=True)
    assert [told(desk, each) for each in suspensions] == ["failed", "queued", None, "sent"]
    assert "@mail" not in str(list(Delivery.objects.values())) + caplog.text
    mailbox.refusals = {}
    skip_the_wait()
    deliver()
    assert [address for address, _ in mailbox.received] == [AUTHOR, addresses["u3"]]


def test_member_who_is_erased_while_their_mail_waits_gets_none(desk, mailbox):
    mailbox.refusals = {AUTHOR: "550 5.7.1 Relaying denied"}
    desk.act()
    deliver(failing=True)
    privacy.erased()
    mailbox.refusals = {}
    skip_the_wait()
    deliver()
    assert (mailbox.received, Message.objects.get().cause) == ([], "no_address")


def test_the_past_is_never_mailed(desk, request, monkeypatch):
    before_mail = desk.act()
    deliver()
    mailbox = request.getfixturevalue("mailbox")
    with context.acting(recorded_by=context.IMPORTED):
        actions.take_action(action="warn", target_type="post", target_id="p1", reason="Imported")
    past = {"external_id": "1", "action": "warn", "target_type": "user", "target_id": "u1", "decided_at": ago(days=1)}
    made(desk.platform.post("external-decisions/", past))
    deliver()
    monkeypatch.setattr(subscribers, "NEWS_FOR", timedelta())
    desk.suspend()
    deliver()
    assert (mailbox.received, told(desk, before_mail)) == ([], None)
    monkeypatch.setattr(subscribers, "NEWS_FOR", timedelta(days=1))
    done(desk.ann.post("page-links/", {"decision_id": before_mail["id"]}))
    deliver()
    (message,) = mailbox.to(AUTHOR)
    assert ("was hidden" in read(*links_in(message)), told(desk, before_mail)) == (True, "sent")


def test_bulk_action_is_one_message_that_another_carrier_can_take_in_place_of_mail(desk, mailbox, monkeypatch):
    sent = []
    own = messages.Carrier(lambda member_id: member_id == "u1", lambda member_id, letter: sent.append(letter))
    monkeypatch.setattr(messages, "carriers", {"forum": own} | messages.carriers)
    monkeypatch.setattr("moderation.member_pages.letters.MOST_LINKS", 2)
    made(desk.ann.post("spam-removals/", {"user_id": "u1", "reason": "Spam"}))
    deliver()
    (letter,) = sent
    assert (letter.text.count("/decision/?key="), "was suspended" in letter.text, mailbox.received) == (2, True, [])
    assert "taken with these" in letter.text
    assert {one["told"] for one in desk.read("statements/")} == {"sent"}


def test_staff_who_gave_an_address_hear_once_of_what_they_can_act_on(desk, mailbox, admin_as):
    for role in ("moderator", "privacy_officer", "operator"):
        admin_as(role).post("/admin/account/mail/", {"email": f"{role}@staff.example"})
    leaver = admin_as("owner")
    for email in ("owner@staff.example", ""):
        leaver.post("/admin/account/mail/", {"email": email})
    desk.report(target="p2")
    order = {"authority": "A court", "country": "DE", "reference": "1", "kind": "act", "category": "violence"}
    made(desk.ann.post("orders/", order | {"target_type": "post", "target_id": "p1", "due_at": ago(hours=-1)}))
    privacy.requested("user", "u2", received_at=ago(days=27))
    privacy.requested("user", "u3")
    Job.objects.create(kind="verify", status="completed", result={"ok": False}, finished_at=timezone.now())
    for _ in range(2):
        deliver()
        tasks.alert_staff()
    deliver()
    assert sorted((address.partition("@")[0], message["Subject"]) for address, message in mailbox.received) == [
        ("moderator", "An authority's order is coming due"),
        ("moderator", "An urgent case is waiting"),
        ("operator", "The ledger failed its verification"),
        ("privacy_officer", "An erasure request is coming due"),
    ]
    assert {leaver.get(link).status_code for _, message in mailbox.received for link in links_in(message)} == {200}


def test_email_url_is_smtp_and_needs_a_sender():
    found = mail.configured("smtp+tls://me%40x:p%2F@mail.example", "a@b.example")
    assert [found[f"EMAIL_{name}"] for name in ("PORT", "USE_TLS", "HOST_USER", "HOST_PASSWORD")] == [
        587,
        True,
        "me@x",
        "p/",
    ]
    for url, sender in [("consolemail://", "a@b.example"), ("smtp://host:x", "a@b.example"), ("smtp://host", "")]:
        with pytest.raises(ImproperlyConfigured):
            mail.configured(url, sender)
