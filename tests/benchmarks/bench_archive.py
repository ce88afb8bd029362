"""Bytes per event in PostgreSQL and in the archive, and what reading from the archive costs."""

import random
import time
from datetime import UTC, datetime

from ledger.jobs import services
from ledger.log import relay, tree
from ledger.operations.archive.models import Segment
from ledger.recorder import record
from tests.benchmarks.measure import benchmark, report
from tests.support import facts
from tests.support.background import drift, verify
from tests.support.database import sql, start_afresh

GENERATED = 40_000
# What an archived event leaves in PostgreSQL.
STAYING = ("ledger_log", "ledger_idempotency", "ledger_heads", "ledger_data_keys", "ledger_segment_references")
# No compression can shrink these bytes, once their base64 is undone.
CIPHERTEXT = """
    SELECT coalesce(sum(length(value) - 17) * 3 / 4, 0)
    FROM ledger_events, json_each_text(convert_from(payload, 'UTF8')::json -> '$personal')
"""


@benchmark
def archive():
    if (facts.SHARED_DATA / "bicycles-meta").exists():
        facts.import_bicycles()
        _measure("bicycles-meta")
    for name, make in (("generated orders", _order), ("generated posts", _post)):
        start_afresh(compact=True)
        rng = random.Random(1)
        for start in range(0, GENERATED, 1000):
            record(*(make(rng, number) for number in range(start, start + 1000)))
        relay.seal()
        _measure(name)


def _order(rng, number):
    lines = [
        {"sku": f"sku-{rng.randrange(5000)}", "count": rng.randint(1, 5), "cents": rng.randrange(9999)}
        for _ in range(6)
    ]
    return facts.order(f"o{rng.randrange(GENERATED // 4)}", {"lines": lines}, idempotency_key=f"order-{number}")


def _post(rng, number):
    author = f"u{rng.randrange(500)}"
    return facts.post(
        f"p{number}", rng.randbytes(150).hex(), author, f"t{number // 10}", idempotency_key=f"post-{number}"
    )


def _measure(name):
    events, in_table = tree.size(), _bytes_in("ledger_events")
    staying, ciphertext = sum(map(_bytes_in, STAYING)), sql(CIPHERTEXT)[0][0]
    by_table = (f"{table} {_bytes_in(table) / events:,.0f}" for table in ("ledger_events", *STAYING))
    report(f"Bytes per event, {name}, by table", "; ".join(by_table))
    before = _seconds(drift), _seconds(verify)
    moving = _seconds(lambda: services.run_here("archive", before=datetime.now(UTC).isoformat()))
    after = _seconds(drift), _seconds(verify)
    in_files = Segment.objects.last().total_bytes
    for where, size in (("all the ledger's tables", in_table + staying), ("ledger_events alone", in_table)):
        report(
            f"Bytes per event, {name}, against {where}",
            f"PostgreSQL {size / events:,.0f}; archive {in_files / events:,.0f}, of which {ciphertext / events:,.0f} "
            f"is ciphertext: {in_files / size:.2f}x",
            target="at most a third",
            met=3 * in_files <= size,
        )
    left = sum(map(_bytes_in, ("ledger_events", *STAYING)))
    report(f"Bytes per event, {name}, left in PostgreSQL", f"{left / events:,.0f}")
    report(
        f"Archive speed, {name}",
        f"{events / moving:,.0f} events/s; a replay then takes {after[0] / before[0]:.1f}x as long, "
        f"and verify {after[1] / before[1]:.1f}x (one run each)",
    )


def _bytes_in(table):
    parts = "SELECT sum(pg_total_relation_size(relid)) FROM pg_partition_tree(%(table)s)"
    return int(sql(f"SELECT coalesce(({parts}), pg_total_relation_size(%(table)s))", {"table": table})[0][0])


def _seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
