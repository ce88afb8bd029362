"""What the sealed log does not reach: events with no position, and chain heads."""

from collections.abc import Iterator

from ledger import db
from ledger.formats import limits
from ledger.formats.envelope import NO_HASH
from ledger.formats.ids import MAIN
from ledger.integrity.verification import rounds
from ledger.integrity.verification.events import check_keys, check_own_hash
from ledger.integrity.verification.findings import Finding
from ledger.jobs import ranges, runner
from ledger.jobs.models import Job, Range
from ledger.store import event_store

SQL = db.queries(__file__, "leftovers")
BATCH = 20_000
# Events may be as large as 2 MiB.
READ_AT_ONCE = 20


def plan_unsealed(job: Job) -> Iterator[ranges.Cursor]:
    for first, end in rounds.scope(job).event_ids:
        while first and (page := db.rows(SQL["next_page"], {"first": first, "end": end, "most": BATCH})):
            yield {"first": page[0][0], "end": (first := page[0][1])}


def check_unsealed(job: Job, part: Range) -> bool:
    rows = db.rows(SQL["unsealed"], part.cursor)
    keep_lease = runner.keeping_lease(job)
    for group in limits.in_pages(rows, most=READ_AT_ONCE):
        keep_lease()
        events = event_store.by_id([event_id for event_id, *_ in group])
        for event_id, queued, previous_hash, head_version in group:
            # Its fork may have been wiped since the first query.
            if (event := events.get(event_id)) is None:
                continue
            check_own_hash(event)
            if (event.fork_id == MAIN and not queued) or event.aggregate_version > (head_version or 0):
                raise Finding.about(
                    event, "inserted", "It did not come through the recorder, or was taken out of the log."
                )
            if previous_hash is None and event.aggregate_version > 1:
                raise Finding.about(event, "deleted", "The version before it is gone.")
            if event.previous_hash != (previous_hash or NO_HASH):
                raise Finding.about(event, "rewritten", "It does not chain from the version before it.")
        check_keys(list(events.values()))
    part.done = len(rows)
    return True


def plan_heads(job: Job) -> Iterator[ranges.Cursor]:
    scope = rounds.scope(job)
    start, end = scope.heads
    for number, cursor in enumerate(ranges.streams(int(scope.size * (end - start)) // BATCH + 1, start, end)):
        yield cursor | {"outbox": number == 0}


def check_heads(job: Job, part: Range) -> bool:
    if part.cursor.pop("outbox", False) and (orphans := db.rows(SQL["outbox_without_event"])):
        raise Finding("deleted", "It was recorded, and is gone.", event_id=orphans[0][0])
    page = {name: bytes.fromhex(part.cursor[name]) for name in ("after", "last")}
    if cut := db.rows(SQL["heads_page_end"], [page["after"], page["last"], BATCH]):
        page["last"] = cut[0][0]
    for name, version, event_id in db.rows(SQL["bad_head"], page):
        if event_id is None:
            raise Finding("deleted", f"Version {version} of {name}, its latest, is gone.")
        raise Finding("rewritten", f"The chain head of {name} does not match its latest event.", event_id=event_id)
    if headless := db.rows(SQL["sealed_without_head"], page):
        raise Finding(
            "deleted", "Its chain head is gone, or is behind it.", event_id=headless[0][0], position=headless[0][1]
        )
    part.cursor["after"] = page["last"].hex()
    return not cut
