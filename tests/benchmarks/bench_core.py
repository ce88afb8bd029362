"""The recorder, the relay, the fold and verify, beside pyeventsourcing, django-auditlog and django-pghistory."""

import multiprocessing
import time
from itertools import count, islice

from django.db import connection, transaction

from ledger import db
from ledger.formats import canonical
from ledger.integrity import replay
from ledger.jobs import services
from ledger.log import relay
from ledger.recorder import NewEvent, record
from ledger.state import projection
from ledger.store import heads
from tests.benchmarks.measure import benchmark, compare, rates
from tests.benchmarks.peers import notebook
from tests.benchmarks.peers.models import AuditedPost, TrackedPost
from tests.benchmarks.shapes import LONG, SHAPES, TEXT, aggregate_ids, payload
from tests.support.database import sql, start_afresh
from tests.support.facts import edit, post

PEER = "pyeventsourcing"
KEYS = (f"request-{n}" for n in count())


class Ours:
    def __init__(self, shape, event_type="order.placed"):
        self.ids, self.type = aggregate_ids(shape), event_type

    def append(self, commits, size):
        aggregate_type = self.type.partition(".")[0]
        for _ in range(commits):
            record(
                *[
                    NewEvent(self.type, aggregate_type, name, payload(n), idempotency_key=next(KEYS))
                    for n, name in enumerate(islice(self.ids, size))
                ]
            )
        return commits * size


class Theirs:
    """Keeps its aggregates in memory between saves, which is its best case."""

    def __init__(self, shape, application):
        self.ids, self.application, self.notes = aggregate_ids(shape), application, {}

    def append(self, commits, size):
        for _ in range(commits):
            changed = {}
            for n, name in enumerate(islice(self.ids, size)):
                if name in self.notes:
                    self.notes[name].write(**payload(n))
                else:
                    self.notes[name] = notebook.Note(**payload(n))
                changed[name] = self.notes[name]
            self.application.save(*changed.values())
        return commits * size


def bare_inserts(commits):
    for n in range(commits):
        db.rows(
            "INSERT INTO peers_bareevent (aggregate_id, payload) VALUES (%s, %s)",
            [str(n), canonical.encode(payload(n))],
            hot=True,
        )
    return commits


@benchmark
def append():
    for shape in SHAPES:
        one_append(shape)


def one_append(shape):
    with notebook.notebook() as application:
        ours, theirs = Ours(shape), Theirs(shape, application)
        rivals = {
            "ModLedger": lambda: ours.append(1000, 1),
            PEER: lambda: theirs.append(1000, 1),
            "bare INSERT": lambda: bare_inserts(1000),
        }
        compare(f"One append with a key, {shape}", rates(rivals), peer=PEER, reach=3.5)


@benchmark
def batches():
    for shape in SHAPES:
        start_afresh(compact=True)
        batches_and_sealing(shape)


def batches_and_sealing(shape):
    with notebook.notebook() as application:
        ours, theirs = Ours(shape), Theirs(shape, application)
        samples = rates(
            {"ModLedger": lambda: ours.append(10, 1000), "sealing": relay.seal, PEER: lambda: theirs.append(10, 1000)}
        )
    sealing = {"ModLedger": samples.pop("sealing"), "batch appends": samples["ModLedger"]}
    compare(f"Batches of 1,000, each with a key, {shape}", samples, peer=PEER, reach=2.5)
    compare(f"Sealing, {shape}", sealing, peer="batch appends", reach=1)


@benchmark
def post_edit():
    for shape in SHAPES:
        post_edits(shape, 100 if shape == LONG else 3000)


def post_edits(shape, posts):
    for start in range(0, posts, 100):
        record(*[post(f"{posts}-{n}", TEXT, author=f"u{n}") for n in range(start, start + 100)])
    our_turns = count()

    def ours():
        for n in islice(our_turns, 500):
            record(edit(f"{posts}-{n % posts}", f"{TEXT} {n}", actor_id="u1", idempotency_key=next(KEYS)))
        return 500

    def saves(model):
        turns = count()
        rows = [model.objects.create(thread_id="t1", author_user_id="u1", body=TEXT) for _ in range(posts)]

        def save():
            for n in islice(turns, 500):
                rows[n % posts].body = f"{TEXT} {n}"
                # So that the row and its history commit together, as ours do.
                with transaction.atomic():
                    rows[n % posts].save()
            return 500

        return save

    rivals = {"ModLedger": ours, "django-auditlog": saves(AuditedPost), "django-pghistory": saves(TrackedPost)}
    compare(f"A post edit, {shape}", rates(rivals), peer="django-pghistory", reach=1)


@benchmark
def reading():
    for shape in SHAPES:
        start_afresh(compact=True)
        fold_and_verify(shape, 50 if shape == LONG else 15)


def fold_and_verify(shape, thousands):
    with notebook.notebook() as application:
        theirs = Theirs(shape, application)
        events = Ours(shape, "note.written").append(thousands, 1000)
        theirs.append(thousands, 1000)
        relay.seal()
        sql("VACUUM ANALYZE")

        def our_fold():
            folded, after = 0, b""
            while page := heads.after(after, 1000, ["note"]):
                folded += sum(state.version for state in projection.fold(page).values())
                after = page[-1].stream
            return folded

        def rebuild():
            sql("TRUNCATE peers_note")
            yield
            assert services.run_here("replay", **replay.params_for("note")).result["repaired"] == len(theirs.notes)
            yield events

        def verify():
            assert services.run_here("verify").result["ok"]
            return events

        samples = rates(
            {
                "ModLedger": our_fold,
                "full rebuild": rebuild,
                "verify": verify,
                PEER: lambda: sum(application.repository.get(note.id).version for note in theirs.notes.values()),
            }
        )
    verifying = {"ModLedger": samples.pop("verify"), PEER: samples[PEER]}
    compare(f"Read and fold, {shape}", samples, peer=PEER, reach=6)
    compare(f"Verify, {shape}", verifying, peer=PEER, reach=3)


@benchmark
def concurrent_writers():
    def write(ids):
        for name in ids:
            with transaction.atomic():
                record(NewEvent("order.placed", "order", name, payload(0)))
                time.sleep(0.003)

    def together(writers, shape):
        def run():
            connection.close()
            ids = list(islice(aggregate_ids(shape), 200))
            fork = multiprocessing.get_context("fork")
            processes = [fork.Process(target=write, args=[[f"{n}-{name}" for name in ids]]) for n in range(writers)]
            for process in processes:
                process.start()
            for process in processes:
                process.join()
                assert process.exitcode == 0
            return writers * len(ids)

        return run

    for shape in SHAPES:
        samples = rates({"ModLedger": together(8, shape), "one writer": together(1, shape)}, rounds=3)
        compare(f"8 writers holding 3 ms, {shape}", samples, peer="one writer", reach=4)
