from django.apps import apps

from ledger import demo, replay
from ledger.jobs import services
from moderation.models import Appeal, Case
from tests.support.background import drift
from tests.support.database import sql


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
