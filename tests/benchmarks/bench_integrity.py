"""`replay` and `verify` of real history, beside pyeventsourcing reading it back, and with more processes."""

import tempfile
import time
from functools import partial
from io import StringIO
from pathlib import Path

from django.core.management import call_command
from django.test import override_settings

from ledger.jobs import services
from ledger.jobs.models import Job
from ledger.log import relay, tree
from moderation.automation import services as automations
from tests.benchmarks import real_history
from tests.benchmarks.commands import AS_INSTALLED
from tests.benchmarks.measure import benchmark, compare, rates
from tests.benchmarks.peers import community, notebook
from tests.support.database import sql
from tests.support.processes import Processes

PEER = "pyeventsourcing"
ONE = "one process"


def imported():
    with tempfile.NamedTemporaryFile() as file:
        file.write(real_history.lines().getvalue())
        file.flush()
        call_command("import_events", file.name, stdout=StringIO())


def counted(job):
    assert job.status == "completed", job.error
    assert job.result.get("ok", True)
    return tree.size()


def in_place(kind):
    return counted(services.run_here(kind))


def from_empty_tables():
    sql("TRUNCATE content_post, content_thread, identity_member")
    yield
    yield in_place("replay")


def alone(rival):
    def run():
        with override_settings(MODLEDGER_JOB_PROCESSES=1):
            return rival()

    return run


@benchmark
def real_reading():
    imported()
    with notebook.notebook(encrypted=True) as application:
        ids = community.save(application, real_history.lines())
        sql("VACUUM ANALYZE")
        rivals = {kind: partial(in_place, kind) for kind in ("replay", "verify")}
        rivals |= {f"{kind}, {ONE}": alone(rival) for kind, rival in rivals.items()}
        samples = rates(rivals | {PEER: partial(community.read_back, application, ids)}, rounds=2)
        samples |= rates({"rebuild": from_empty_tables}, rounds=2)
    for kind, reach in (("replay", 7), ("verify", 12)):
        rows = {"ModLedger": samples[kind], ONE: samples[f"{kind}, {ONE}"], PEER: samples[PEER]}
        compare(f"`{kind}` of real history", rows, peer=PEER, reach=reach)
        compare(f"`{kind}` on every core", rows, peer=ONE, reach=1.6)
    rows = {"ModLedger": samples["rebuild"], PEER: samples[PEER]}
    compare("`replay` of real history into empty tables", rows, peer=PEER, reach=7)


@benchmark
def more_workers():
    def by_workers(start):
        job = start()
        while Job.objects.filter(id=job.id, status__in=Job.OPEN).exists():
            time.sleep(0.05)
        return counted(Job.objects.get(id=job.id))

    imported()
    when = {"all": [{"links": {"min": 1}}, {"member_posts": {"max": 3}}]}
    automation = automations.create(name="Links", on=["post.created"], when=when, then=[{"do": "hide"}])
    relay.seal()
    sql("VACUUM ANALYZE")
    starts = {kind: partial(services.start, kind) for kind in ("replay", "verify")}
    starts["rehearse"] = partial(automations.rehearse, automation_id=automation.id)
    samples = []
    with tempfile.TemporaryDirectory() as folder, Processes(Path(folder), echo=False) as processes:
        for _ in range(2):
            # It has started by the time that the round of warming up is over.
            processes.start("worker", **AS_INSTALLED)
            samples.append(rates({kind: partial(by_workers, start) for kind, start in starts.items()}, rounds=3))
    for kind in starts:
        rows = {"two workers": samples[1][kind], "one worker": samples[0][kind]}
        compare(f"A {kind} job of real history", rows, ours="two workers", peer="one worker", reach=1.6)
