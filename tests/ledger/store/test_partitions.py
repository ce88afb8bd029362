import os
import subprocess
from datetime import timedelta
from itertools import count
from threading import Event

import psycopg
import pytest
from django.conf import settings
from django.db import IntegrityError, transaction
from django.utils import timezone

from config import embedded
from ledger import reading
from ledger.formats.envelope import COLUMNS
from ledger.jobs.models import Job
from ledger.log import relay
from ledger.operations.archive import space, tasks
from ledger.recorder import record
from ledger.runtime import conf
from ledger.store import partitions
from tests.ledger.operations.backup.disasters import lose_everything, restore
from tests.released.test_released import RELEASES, home, succeeds  # noqa: F401
from tests.support.background import in_thread, run_jobs, verify, wait_for, wait_until_blocked
from tests.support.database import count_events, next_partition, sql, start_afresh, tamper
from tests.support.facts import order
from tests.support.operations import archive_all, back_up, command, sealed_events

# Stores a row of the table `model` again, under a new id.
AGAIN = "INSERT INTO {} (event_id, aggregate_version, %(rest)s) SELECT gen_random_uuid(), {}, %(rest)s FROM {}" % {  # noqa: UP031
    "rest": ", ".join(name for name in COLUMNS if name not in ("event_id", "aggregate_version"))
}


def connect(**more):
    return psycopg.connect(settings.MODLEDGER_LISTEN_DSN, **{"autocommit": True} | more)


def fill(events, name="o"):
    return record(*(order(f"{name}{n % 50}", {"text": os.urandom(500).hex()}) for n in range(events)))


def numbers():
    return [partition.number for partition in partitions.listed()]


def on_disk():
    return sum(partition.bytes for partition in partitions.listed())


def versions(name):
    return [event.stored.aggregate_version for event in reading.history("order", name)]


@pytest.fixture
def runtime():
    """A session of a role that has had `grant_runtime_role`."""
    sql("CREATE ROLE runtime LOGIN")
    with connect() as session:
        session.execute("SET SESSION AUTHORIZATION runtime")
        command("grant_runtime_role", "runtime")
        yield session
    sql("DROP OWNED BY runtime; DROP ROLE runtime")


def test_plain_sql_cannot_store_a_version_twice_in_any_partition_or_against_the_archive(runtime):
    record(order("archived"), order("archived"))
    runtime.execute("CREATE TEMP TABLE model AS TABLE ledger_events")
    archive_all()
    record(order("sealed"), order("sealed"))
    command("fork", "create", "trial")
    record(order("sealed", fork_id="trial"), order("unsealed"))
    next_partition()
    record(order("open"))
    command("grant_runtime_role", "runtime")
    runtime.execute("INSERT INTO model TABLE ledger_events; CREATE TEMP TABLE ledger_heads (LIKE public.ledger_heads)")
    stored = count_events()
    for table in ("ledger_events", *(partition.name for partition in partitions.listed())):
        for (event_id,) in runtime.execute("SELECT event_id FROM model").fetchall():
            with pytest.raises(psycopg.errors.UniqueViolation):
                runtime.execute(AGAIN.format(table, "aggregate_version", "model WHERE event_id = %s"), [event_id])
        for wanted in ("2, 2", "1, 2", "2, 2, 4", "3", "0"):
            with pytest.raises(psycopg.errors.UniqueViolation):
                runtime.execute(
                    AGAIN.format(table, "n", f"model, unnest(ARRAY[{wanted}]) n WHERE aggregate_id = 'open'")
                )
    runtime.execute("SET ledger.removing = 'on'")
    for rewind in (
        "UPDATE public.ledger_heads SET version = version - 1",
        "UPDATE public.ledger_heads SET stream = stream || 'x'",
        "UPDATE public.ledger_heads SET fork_id = 'trial'",
        "DELETE FROM public.ledger_heads",
    ):
        with pytest.raises(psycopg.IntegrityError, match="never goes back"):
            runtime.execute(rewind)
    assert (count_events(), verify()["ok"]) == (stored, True)

    runtime.execute(AGAIN.format("ledger_events", 2, "model WHERE aggregate_id = 'open'"))
    assert versions("open") == [1, 2]
    tamper("UPDATE ledger_heads SET version = 1 WHERE aggregate_id = 'archived'")
    with pytest.raises(psycopg.errors.UniqueViolation):
        runtime.execute(AGAIN.format("ledger_events", 2, "model WHERE aggregate_id = 'archived' LIMIT 1"))


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
def test_two_transactions_cannot_store_one_version_in_two_partitions(isolation):
    record(order("o1"))
    next_partition()
    first, second = (AGAIN.format(each.name, 2, "ledger_events LIMIT 1") for each in partitions.listed())
    with connect() as one, connect() as other:
        with one.transaction():
            one.execute(first)
            late = in_thread(lambda: other.execute(f"BEGIN ISOLATION LEVEL {isolation}; {second}; COMMIT"))
            wait_until_blocked()
        assert isinstance(late.exception(), psycopg.errors.UniqueViolation | psycopg.errors.SerializationFailure)
    assert count_events() == 2


def test_a_write_finds_a_partition_whatever_the_clock_says_and_reads_find_it_there(monkeypatch):
    receipts = []
    for years in (500, 0, 57):
        monkeypatch.setattr("ledger.formats.ids.time_ns", lambda years=years: years * 365 * 86_400 * 10**9)
        receipts += record(order("o1", idempotency_key=f"k{years}")) + record(*[order("o1")] * 9)
        next_partition()
    for _ in ("unsealed", "sealed"):
        assert versions("o1") == list(range(1, 31))
        assert record(order("o1", idempotency_key="k0")) == [receipts[10]]
        relay.seal()
    assert [event.event_id for event in sealed_events()] == [receipt.event_id for receipt in receipts]
    assert verify()["ok"]


def test_a_read_does_not_look_in_partitions_that_cannot_hold_its_events():
    record(order("old"))
    next_partition()
    (receipt,) = record(order("new"))
    relay.seal()

    def scans():
        sql("SELECT pg_stat_force_next_flush()")
        return sql(
            "SELECT seq_scan + idx_scan FROM pg_stat_user_tables WHERE relname = %s", [partitions.listed()[0].name]
        )

    def read():
        assert versions("new") == [1]
        assert reading.stored_event(receipt.event_id).position == 1

    # The planner itself may look at an index's ends, until it keeps its plan.
    for _ in range(7):
        read()
    before = scans()
    read()
    assert scans() == before


def test_the_open_partition_is_closed_once_it_is_full(monkeypatch):
    start_afresh(compact=True)
    (only,) = partitions.listed()
    monkeypatch.setattr(partitions, "FULL_BYTES", 200_000)
    tasks.close_full_partition()
    assert numbers() == [only.number]
    fill(200)
    for _ in range(2):
        tasks.close_full_partition()
    assert numbers() == [only.number, only.number + 1]


def test_archiving_gives_the_disk_back_while_others_write_and_read():
    next_partition()
    fill(1000)
    next_partition()
    command("fork", "create", "trial")
    fill(500)
    record(order("o1", fork_id="trial"))
    next_partition()
    fill(1000)
    moment = timezone.now()
    fill(500)
    before, size, (*_, in_fork, cut) = sealed_events(), on_disk(), numbers()
    enough = Event()

    def work():
        for written in count(1):
            record(order("busy"))
            assert versions("o1") == list(range(1, 61))
            if enough.is_set():
                return written

    worker = in_thread(work)
    try:
        assert "bytes back to the disk" in command("archive", "--before", moment.isoformat())
    finally:
        enough.set()
    assert worker.result() == len(versions("busy"))
    assert numbers() == [in_fork, cut, cut + 1]
    assert on_disk() < size / 3
    assert sealed_events(len(before)) == before
    assert record(order("o1", fork_id="trial"))[0].aggregate_version == 22
    assert verify()["ok"]

    for partition in partitions.listed():
        for statement in ("UPDATE {} SET actor_id = 'x'", "DELETE FROM {}", "TRUNCATE {}"):
            with pytest.raises(IntegrityError, match="append-only"):
                sql(statement.format(partition.name))
    command("fork", "wipe", "trial")
    tasks.free_space_when_due()
    run_jobs()
    assert (numbers(), space.due()) == ([cut, cut + 1], [])


def test_behind_a_long_transaction_no_writer_queues_and_the_space_is_freed_later(monkeypatch):
    monkeypatch.setattr(partitions, "PATIENCE", timedelta(seconds=0.5))
    fill(10)
    next_partition()
    *_, last = kept = numbers()
    with connect(autocommit=False) as backup:
        backup.execute("LOCK ledger_events IN ACCESS SHARE MODE")
        archiving = in_thread(archive_all)
        while not archiving.done():
            assert sql("SELECT relation FROM pg_locks WHERE NOT granted AND relation IS NOT NULL") == []
        assert "A long transaction" in archiving.result()
        assert numbers() == kept
    for _ in range(2):
        tasks.free_space_when_due()
    run_jobs()
    assert (numbers(), Job.objects.get(kind="free_space").status) == ([last], "completed")


def test_a_write_that_is_under_way_when_its_partition_is_compacted_is_kept():
    fill(10)
    with transaction.atomic():
        record(order("slow"))
        (worn,) = partitions.listed()
        compacting = in_thread(lambda: partitions.compact(worn))
        wait_for(lambda: sql("SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND classid = 19790"))
    compacting.result()
    assert worn.name not in [partition.name for partition in partitions.listed()]
    assert (versions("slow"), count_events()) == ([1], 11)


def test_the_runtime_role_cannot_lose_an_event_through_the_partitions_functions(runtime):
    fill(10)
    (only,) = partitions.listed()
    compact = f"SELECT ledger_compact_partition_v1({only.number}, '1s')"
    runtime.execute(compact)
    assert [partition.name for partition in partitions.listed()] == [only.name]
    runtime.execute(f"SELECT ledger_close_partition_v1({only.number}, '1s')")
    with pytest.raises(psycopg.errors.InvalidTransactionState):
        runtime.execute(f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; {compact}")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        runtime.execute("SELECT ledger_attach_partition_v1(999, ledger_new_partition_v1(999))")
    runtime.execute(f"CREATE TEMP TABLE ledger_events (LIKE public.ledger_events); {compact}")
    assert (len(numbers()), count_events()) == (2, 10)


def test_a_backup_and_a_dump_bring_back_the_partitions_and_their_guards(tmp_path):
    record(order("o1"))
    next_partition()
    archive_all()
    for _ in range(2):
        record(order("o1"))
        next_partition()
    before, had = sealed_events(), numbers()
    back_up(tmp_path / "backup")
    lose_everything()
    restore(tmp_path / "backup")
    assert (numbers(), sealed_events(len(before)), versions("o1")) == (had, before, [1, 2, 3])
    assert verify()["ok"]

    server = ["--host", embedded.socket_folder(conf.home()), "--username", embedded.USER]
    dump = subprocess.check_output([embedded.binaries() / "pg_dump", *server, "-Fc", embedded.DATABASE])
    sql("CREATE DATABASE dumped")
    subprocess.run([embedded.binaries() / "pg_restore", *server, "-1", "-d", "dumped"], input=dump, check=True)
    rows = "SELECT * FROM ledger_events ORDER BY event_id"
    with connect() as restored, connect(dbname="dumped") as dumped:
        assert dumped.execute(rows).fetchall() == restored.execute(rows).fetchall()
        for session in (restored, dumped):
            for (table,) in [("ledger_events",), *session.execute("SELECT name::text FROM ledger_partitions_v1()")]:
                with pytest.raises(psycopg.errors.UniqueViolation):
                    session.execute(AGAIN.format(table, "aggregate_version", "ledger_events LIMIT 1"))
            fourth = AGAIN.format("ledger_events", 4, "ledger_events WHERE aggregate_id = 'o1' LIMIT 1")
            assert session.execute(f"{fourth} RETURNING partition").fetchall() == [(had[-1],)]
    sql("DROP DATABASE dumped WITH (FORCE)")


def test_the_first_releases_database_is_partitioned_with_no_table_rewritten(home):  # noqa: F811
    release, socket = RELEASES[0], embedded.socket_folder(home)
    subprocess.run(["tar", "-xzf", release / "home.tar.gz", "--no-same-owner", "-C", home], check=True)
    target = ["--host", socket, "--username", embedded.USER, "--dbname", embedded.DATABASE]
    subprocess.run([embedded.binaries() / "pg_restore", "-1", *target, release / "database.dump"], check=True)
    with connect(host=str(socket)) as old:

        def stored(events):
            tables = [events, "ledger_log", "ledger_heads", "ledger_idempotency"]
            files = old.execute("SELECT pg_relation_filenode(name) FROM unnest(%s::regclass[]) name", [tables])
            rows = old.execute(f"SELECT ctid, xmin, {', '.join(COLUMNS)} FROM ledger_events ORDER BY event_id")
            return files.fetchall(), rows.fetchall()

        old.execute("CREATE ROLE reports; GRANT SELECT ON ledger_events TO reports")
        before = stored("ledger_events")
        succeeds(home, "migrate")
        old.execute("SET ROLE reports")
        assert stored("ledger_events_0") == before
        assert len(before[1]) > 0
        # What each command of 0.1.0 reads first.
        with pytest.raises(psycopg.errors.UndefinedColumn):
            old.execute("RESET ROLE; SELECT verifier_key FROM ledger_installation")
