from datetime import timedelta

import pytest
from django.core.management.sql import emit_pre_migrate_signal
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from ledger.erasure import statistics
from ledger.errors import Misconfigured
from ledger.integrity import installation
from ledger.models import Heartbeat
from ledger.recorder import NewEvent, record
from ledger.runtime import heartbeats
from tests.support.database import sql


def about_to_apply(*names):
    loader = MigrationLoader(connection)
    emit_pre_migrate_signal(0, False, "default", plan=[(loader.get_migration("ledger", name), False) for name in names])


def test_the_upgrade_is_refused_while_a_process_runs_and_not_once_it_has_stopped(monkeypatch):
    heartbeats.beat("relay")
    heartbeats.beat("worker")
    monkeypatch.setattr(heartbeats.time, "sleep", lambda seconds: heartbeats.beat("worker"))
    with pytest.raises(Misconfigured, match=r"0\.1\.0 is still running on this database: its worker\."):
        about_to_apply("0002_lookups", "0003_partitions")
    about_to_apply("0004_thinned_checkpoints")

    waits = []
    monkeypatch.setattr(heartbeats.time, "sleep", waits.append)
    about_to_apply("0003_partitions")
    Heartbeat.objects.update(seen_at=timezone.now() - timedelta(minutes=1))
    about_to_apply("0003_partitions")
    assert len(waits) == 1


@transaction.atomic
def test_the_upgrade_is_refused_before_it_begins_if_a_view_would_miss_new_events():
    sql("CREATE VIEW mine AS SELECT event_id, payload FROM ledger_events")
    with pytest.raises(Misconfigured, match=r"would miss new events: mine\."):
        about_to_apply("0003_partitions")
    transaction.set_rollback(True)


@transaction.atomic
def test_the_upgrade_is_refused_before_it_begins_if_the_platform_used_a_type_that_is_now_built_in():
    sql("DROP TABLE content_item")
    record(NewEvent("item.sold", "item", "1", {}))
    about_to_apply("0003_partitions")
    sql("UPDATE ledger_heads SET aggregate_type = 'content.item' WHERE aggregate_type = 'item'")
    with pytest.raises(Misconfigured, match=r"now built in: content\.item\."):
        about_to_apply("0003_partitions")
    transaction.set_rollback(True)


def test_a_role_that_lacks_its_grants_is_told_what_to_run():
    with pytest.raises(Misconfigured, match="Run `modledger grant_runtime_role`"), transaction.atomic():  # noqa: PT012
        sql("CREATE ROLE ungranted; SET LOCAL ROLE ungranted")
        installation.prepare()


def test_the_next_start_finishes_a_migration_whose_process_died_before_its_last_steps():
    sql("SELECT pgmq.drop_queue('modledger'); ALTER TABLE content_post ALTER body SET STATISTICS 100")
    installation.prepare()
    assert statistics.are_free_of_personal_columns()
    assert sql("SELECT queue_name FROM pgmq.list_queues()") == [("modledger",)]
