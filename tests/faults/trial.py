"""One run: start the site, write while the faults strike, wait for it to catch up, and check it."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle
from threading import Event
from time import monotonic, sleep
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from tests.faults.checks import WEBHOOK_TYPES, Checks
from tests.faults.clients import Client, Forum, Operator
from tests.faults.injector import Injector
from tests.faults.notebook import Notebook, Problems
from tests.faults.outsiders import Outsiders
from tests.faults.site import NAMES, Site
from tests.support.background import wait_for
from tests.support.processes import Processes
from tests.support.receiver import Receiver
from tests.support.services import Services

FORUMS = 6
CHORE_SECONDS = 3
PATIENCE_SECONDS = 300
# A long run leaves dozens of jobs and a backlog for every subscriber.
CATCH_UP_SECONDS = 900
BACKLOGS = ("modledger_unsealed_events", "modledger_subscriber_lag_events", "modledger_open_jobs")


class Outcome(NamedTuple):
    problems: Problems
    faults: Counter
    figures: dict


def run(
    folder,
    kinds,
    *,
    writes,
    seed,
    minutes=15,
    sabotage=(),
    catch_up_seconds=CATCH_UP_SECONDS,
    progress=lambda done: None,
):
    """Inject these kinds of fault in order, spread over at least so many acknowledged events."""
    notebook = Notebook()
    with ExitStack() as stack:
        services, receiver = stack.enter_context(Services()), stack.enter_context(Receiver())
        site = Site(
            services, stack.enter_context(Processes(folder, echo=False)), folder, notebook.problems, sabotage, stack
        )
        threads = stack.enter_context(ThreadPoolExecutor(FORUMS + 4))
        trial = Trial(site, notebook, threads, seed, Outsiders(site, notebook, seed, stack))
        injector = stack.enter_context(Injector(site, notebook, receiver, seed))
        stack.callback(trial.close)

        trial.start(receiver)
        started, injected = monotonic(), Counter()
        for done, kind in enumerate(kinds):
            trial.write_until(writes * (done + 1) // (len(kinds) + 1))
            injector.inject(kind)
            injected[kind] += 1
            progress(injected.total())
            if monotonic() > started + 60 * minutes:
                break
        else:
            trial.write_until(writes)
        injector.wait_for_lasting_faults()
        trial.stop_writing()
        ended = monotonic()
        trial.wait_until_caught_up(catch_up_seconds)
        timing = {"Seconds under faults": round(ended - started), "Seconds to catch up": round(monotonic() - ended)}

        checks = Checks(site, notebook, trial.reader, receiver, trial.outsiders)
        checks.run()
        return Outcome(notebook.problems, injected, _figures(notebook, injector, checks) | timing)


class Trial:
    def __init__(self, site, notebook, threads, seed, outsiders):
        self.outsiders = outsiders
        self.site, self.notebook, self.threads = site, notebook, threads
        self.forums = [Forum(site, notebook, f"forum{number}", seed) for number in range(FORUMS)]
        self.operator, self.reader = Operator(site, notebook, "operator", seed), Client(site, notebook, "reader", seed)
        self._enough = Event()
        self._target = 0
        self._writers = []

    def start(self, receiver):
        self._supervisor = self.threads.submit(self._supervise)
        wait_for(lambda: all(map(self.site.has_started, NAMES)), PATIENCE_SECONDS)
        for url in (receiver.url, self.site.jetstream.url):
            self.operator.post("subscriptions/", {"url": url, "event_types": WEBHOOK_TYPES})
        self.outsiders.connect()
        self.forums[0].found_community()
        self._writers = [self.threads.submit(self._write, forum) for forum in self.forums]
        self._writers += map(self.threads.submit, (self._do_chores, self._collect_checkpoints, self._moderate))

    def write_until(self, target):
        """Each fault finds the clients at work, however far ahead they are."""
        self._target = target = max(target, self.notebook.acknowledged_events + 1)
        wait_for(lambda: self.notebook.acknowledged_events >= target or self._raise_failures(), PATIENCE_SECONDS)

    def stop_writing(self):
        self._enough.set()
        for writer in self._writers:
            writer.result(PATIENCE_SECONDS)

    def wait_until_caught_up(self, seconds):
        deadline = monotonic() + seconds
        # Twice, since catching up on one thing can start another.
        while behind := self._behind() or self._behind():
            if monotonic() > deadline:
                return self.notebook.problems.add("recovery", f"Still behind after {seconds} s: {behind}")
            sleep(0.5)
        self._raise_failures()

    def close(self):
        self._enough.set()
        self.notebook.closed.set()
        self.threads.shutdown()
        for client in (*self.forums, self.operator, self.reader, self.outsiders):
            client.http.close()

    def _behind(self):
        if self.reader.ask("GET", "/healthz?all") is None:
            return ["/healthz?all"]
        families = text_string_to_metric_families(self.reader.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        behind = [(each.name, each.labels, each.value) for each in samples if each.name in BACKLOGS and each.value]
        return behind or [problem for check in self.outsiders.checks() for problem in check()][:3]

    def _write(self, forum):
        # They slow down when ahead of the faults, which leaves the processors to the processes that are restarting.
        while not self._enough.wait(0.15 if self.notebook.acknowledged_events > self._target else 0):
            forum.act()

    def _do_chores(self):
        chores = self.operator.chores()
        for chore in chores:
            chore()
        turns = cycle(chores)
        while not self._enough.wait(CHORE_SECONDS):
            next(turns)()

    def _moderate(self):
        while not self._enough.wait(0.5):
            self.outsiders.act()

    def _collect_checkpoints(self):
        while not self._enough.wait(0.1):
            if (answer := self.reader.ask("GET", "log/checkpoint/")) is not None:
                self.notebook.checkpoints.add(answer.raise_for_status().text)

    def _supervise(self):
        while not self.notebook.closed.wait(0.2):
            self.site.supervise()

    def _raise_failures(self):
        for thread in (self._supervisor, *self._writers):
            if thread.done():
                thread.result()


def _figures(notebook, injector, checks):
    writes = notebook.writes
    return {
        "Events acknowledged": sum(len(write.events) for write in writes if write.answers),
        "Events in the log": len(checks.feed),
        "Requests acknowledged": sum(bool(write.answers) for write in writes),
        "Requests refused": sum(write.refused for write in writes),
        "Requests unknown at first": sum(bool(write.unknown_attempts) for write in writes),
        "Unknown, and found committed": sum(write.had_committed for write in writes),
        "Checkpoints checked": checks.checkpoints_seen,
        "Webhook messages": len(checks.receiver.accepted),
        "Webhook repeats": checks.webhook_repeats,
        "Stream messages": checks.stream_messages,
        "Jobs": checks.jobs_run,
        "Events archived": len(checks.feed) - checks.site.query("SELECT count(*) FROM ledger_events")[0][0],
        "Partitions opened": checks.site.query("SELECT max(number) FROM ledger_partitions_v1()")[0][0],
        "Decisions that reached the EU's database": len(checks.outsiders.database.statements),
        "Decisions that reached the forum": len(checks.outsiders.hidden),
        "Mails": len(checks.outsiders.mailbox.received),
        "Notifiers": len(checks.outsiders.notifiers),
        "Members erased": len(checks.leavers),
        "Frozen while holding locks": injector.frozen_in_transaction,
        "Probes while the database was down": notebook.outage_answers,
        "Slowest of those, seconds": round(notebook.slowest_outage_answer, 1),
        "Slowest answer to a client, seconds": round(notebook.slowest_answer, 1),
        "Longest that a read was retried, seconds": round(notebook.longest_outage, 1),
    }
