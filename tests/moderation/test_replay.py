import pytest
from django.apps import apps

from ledger.errors import Denied
from ledger.integrity import replay
from ledger.jobs import services
from ledger.log import relay
from ledger.recorder import record
from ledger.site import demo
from moderation.models import Appeal, Case
from tests.support.background import drift
from tests.support.bundles import exported, imported, key
from tests.support.database import sql, start_afresh
from tests.support.facts import post
from tests.support.moderating import Desk, done


def test_demo_has_cases_and_all_of_its_state_follows_from_events():
    demo.load()
    assert Case.objects.filter(resolved_at=None).count() >= 5
    assert Appeal.objects.get().status == "pending"
    assert drift() == []

    tables = [model._meta.db_table for model in apps.get_app_config("moderation").get_models()]
    tables += ["content_post", "content_thread"]
    before = [sql(f"SELECT row::text FROM {table} AS row ORDER BY id") for table in tables]
    sql(";".join(f"DELETE FROM {table}" for table in tables))
    services.run_here("replay", **replay.params_for())
    assert [sql(f"SELECT row::text FROM {table} AS row ORDER BY id") for table in tables] == before


def test_decisions_from_another_ledgers_bundle_hold_here_and_can_be_undone(desk):
    done(desk.resolve(desk.report(), actions=["hide", "lock", "suspend"], reason="Adverts"))
    appeal, waiting = desk.appeal(desk.read("suspensions/")[0]), desk.report("u3", "t1", "thread")
    done(desk.ann.post(f"reports/{waiting['id']}/assign/"))
    statements = desk.read("statements/")
    relay.seal()
    bundle, source = exported(readable=True), key()
    start_afresh()
    imported(bundle, source)

    here = Desk()
    assert here.read("statements/") == statements
    for denied in (post("p2", thread_id="t2"), post("p2", author="u2")):
        with pytest.raises(Denied):
            record(denied)
    done(here.judge(appeal))
    for action in here.read("actions/"):
        done(here.reverse(action))
    record(post("p2"))
    done(here.ann.post(f"reports/{waiting['id']}/assign/", {"takeover": True}))
    done(here.resolve(waiting, "dismissed"))
    assert here.state()["hidden"] is False
    assert drift() == []
