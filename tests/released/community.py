"""The generated community that a release stores: with an entity of every type that has a state table."""

from contextlib import suppress

from django.test import Client, override_settings
from django.utils import timezone

from config import mail
from ledger import registry
from ledger.errors import RateLimited
from ledger.identity import rate_limits
from ledger.identity.services import create_first_owner
from ledger.integrity import installation
from ledger.log import relay, tree
from ledger.models import ChainHead
from ledger.recorder import record
from ledger.site import demo
from ledger.store import partitions
from moderation.member_pages.mail import set_staff_address
from tests.benchmarks.scale.timer import Timer
from tests.benchmarks.scale.work import RULE, WHY, Work
from tests.support import connecting, discourse, smtp, witnesses
from tests.support.accounts import PASSWORD, Api, as_operator, staff_with
from tests.support.facts import edit, item, member, order
from tests.support.operations import archive_all, command, erase
from tests.support.receiver import Receiver
from tests.support.transparency_database import TransparencyDatabase


def generate(folder):
    installation.prepare()
    with as_operator():
        create_first_owner()
    demo.load()
    work = Work(Timer())
    work.background()
    (folder / "early.note").write_text(tree.latest_checkpoint().note)
    (folder / "auditor.token").write_text(Api("auditor").secret)
    with smtp.serving() as box, override_settings(**_mailing_to(box)):
        _work_of_staff(work)
        _work_with_outsiders(work)
    record(order(payload={"total": 12}, idempotency_key="released", subject_id="u2", metadata={"ip": "192.0.2.1"}))
    relay.seal()
    archive_all()
    for key in ("signing", "master"):
        command("keys", "rotate", key)
    command("fork", "create", "trial")
    record(edit("p1", "Only in the fork", fork_id="trial"), order("o2", {"a": 1}, subject_id="to-erase"))
    partitions.close(partitions.listed()[-1])
    erase("to-erase")
    work.background()
    stored = set(ChainHead.objects.filter(version__gt=0).values_list("aggregate_type", flat=True))
    missing = [name for name in registry.aggregate_types if registry.model_of(name) and name not in stored]
    assert not missing, missing


def _mailing_to(box):
    return mail.configured(*box.environment.values()) | {"EMAIL_BACKEND": "django.core.mail.backends.smtp.EmailBackend"}


def _work_of_staff(work):
    record(member("prolific"))
    work.post("publication/", {"log": True, "notices": True})
    work.post("rules/", {"id": "no-spam", "title": "No spam", "text": "No adverts"})
    work.steps("automations", {"name": "No gambling", **RULE}, "activate")
    # Every second round ends in an erasure.
    for _ in range(2):
        work.one_of_everything()
    work.steps("privacy/policies", {"subject": "deleted_posts", "days": 30}, "activate")
    work.post("search/rebuilds/")
    work.post("transparency/years/", {"year": timezone.now().year, "provider": "A generated forum"})
    work.post("transparency/reports/", {"year": timezone.now().year})
    staff = staff_with("moderator")
    browser = Client()
    assert browser.post("/admin/login/", {"username": staff.username, "password": PASSWORD}).status_code == 302
    record(item("message", kind="message", private=True))
    report = work.post(
        "reports/", {"target_type": "content.item", "target_id": "message", "reporter_id": "u2", "reason": "spam"}
    )
    assert browser.get(f"/admin/moderation/queue/{report['case_id']}/").status_code == 200
    work.steps("privacy/deletions", {"resource_type": "post", "resource_id": "p2"}, "approve")
    set_staff_address(staff_id=staff.id, email="moderator@mail.example")
    with suppress(RateLimited):
        rate_limits.hit("generated", "somebody", limit=0, seconds=1)
    work.background()


def _work_with_outsiders(work):
    with discourse.Discourse() as forum, TransparencyDatabase() as database, Receiver() as receiver:
        work.post("transparency/database/", {"url": database.url, "token": database.token})
        work.post(
            "connections/", {"name": "forum", "platform": "discourse", "url": forum.url, "api_key": discourse.KEY}
        )
        work.post("subscriptions/", {"url": receiver.url, "event_types": ["post.*"]})
        work.post("subscriptions/", {"url": "nats://generated@127.0.0.1:1", "event_types": ["order.none"]})
        author = forum.add_user("rider")
        post = forum.add_post(author, forum.add_topic(author, "Wheels"), "Cheap wheels here")
        work.post("connections/forum/backfill/")
        connecting.enforce()
        work.post("actions/", {"target_type": "post", "target_id": f"forum:{post['id']}", "action": "hide", **WHY})
        connecting.enforce()
        # A restore would pause it, and so differ from what was stored.
        work.post("connections/forum/pause/")
    with witnesses.StandIn():
        witnesses.ask_witnesses()
