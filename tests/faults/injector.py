"""The faults. Each signals only a process that this run started, or a child of its PostgreSQL."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random
from time import monotonic, sleep

import httpx
import psutil
import psycopg
from redis import Redis

from tests.faults.clients import HANG_SECONDS, Client
from tests.faults.notebook import Write
from tests.faults.site import LEASE_SECONDS
from tests.support.background import wait_for
from tests.support.processes import free_port
from tests.support.services import accepts_queries, can_mount, frozen, program

# How many of a hundred faults are of each kind.
SHARES = {
    "kill_web": 14,
    "kill_relay": 13,
    "kill_worker": 14,
    "kill_beat": 2,
    "crash_postgres": 8,
    "kill_postgres_backend": 4,
    "cut_connections": 10,
    "crash_pgbouncer": 4,
    "empty_broker": 6,
    "crash_broker": 3,
    "freeze_worker": 5,
    "freeze_relay": 3,
    "leave_transaction_open": 4,
    "fail_receiver": 3,
    "crash_nats": 3,
    "dump_and_restore": 1,
    "freeze_postgres": 1,
    "cut_network": 1,
    # It takes a file system of its own, which only root can mount.
    **({"fill_disk": 1} if can_mount() else {}),
}
SLOW_WRITE = """
import json, os, time
from django.db import transaction
from ledger.recorder import NewEvent, record
with transaction.atomic():
    (receipt,) = record(NewEvent(**json.loads(os.environ["EVENT"])))
    time.sleep(5)
print("\\nReceipt", json.dumps(receipt.document(), default=lambda time: time.isoformat()))
"""
SESSIONS = "FROM pg_stat_activity WHERE usename = 'modledger_app'"
OPEN_TRANSACTIONS = f"""
SELECT pid, xact_start {SESSIONS} AND application_name = %s AND state = 'idle in transaction'
AND pid IN (SELECT pid FROM pg_locks WHERE locktype IN ('advisory', 'transactionid'))
"""


def schedule(faults, seed):
    """Each kind once, and the rest by its share."""
    kinds = list(SHARES)
    for _ in range(faults - len(kinds)):
        kinds.append(min(SHARES, key=lambda kind: (kinds.count(kind) + 1) / SHARES[kind]))
    Random(seed).shuffle(kinds)
    return kinds[:faults]


class Injector:
    def __init__(self, site, notebook, receiver, seed):
        self.site, self.notebook, self.receiver = site, notebook, receiver
        self.services = site.services
        self.client = Client(site, notebook, "injector", seed)
        self.random = Random(seed)
        self._cluster = site.postgres
        # Faults that last go on beside the next ones.
        self._background = ThreadPoolExecutor(8)
        self._lasting, self._frozen = [], set()
        self._idle = None
        self.frozen_in_transaction = 0

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._background.shutdown()
        self.client.http.close()
        if self._idle:
            self._idle.close()

    def inject(self, kind):
        getattr(self, kind)()
        self._keep_a_transaction_open()

    def wait_for_lasting_faults(self):
        for fault in self._lasting:
            fault.result(180)

    def kill_web(self):
        self.site.replace(self._victim("web"))

    def kill_relay(self):
        name = self._victim("relay")
        self._stop_in_a_transaction(name)
        self.site.replace(name)

    def kill_worker(self):
        name = self._victim("worker")
        self._stop_in_a_transaction(name)
        self.site.replace(name)

    def kill_beat(self):
        self.site.replace(self._victim("beat"))

    def crash_postgres(self):
        self.services.crash(self.site.postgres)
        self._probe_outage()
        self.services.serve_cluster(self._cluster, self.site.postgres)

    def kill_postgres_backend(self):
        """PostgreSQL then drops every session and recovers from its log."""
        with self.site.superuser() as session:
            children = self.services.process(self.site.postgres).children()
            backend = next(child for child in children if child.pid == session.info.backend_pid)
            backend.kill()
            psutil.wait_procs([backend], 30)
        wait_for(lambda: accepts_queries(self.site.postgres), 120)

    def freeze_postgres(self):
        """Its connections stay open, and nothing answers on them."""
        with frozen(self.services.process(self.site.postgres)):
            self._probe_outage()

    def cut_network(self):
        with self.site.link.cut():
            self._probe_outage(self.site.urls[:1])

    def fill_disk(self):
        # Random text cannot be compressed into room that is already there.
        event = self.client.event("order.placed", "no room", {"text": self.random.randbytes(2**18).hex()})
        with self.services.full_disk(self._cluster):
            for name, url in zip(self.site.named("web"), self.site.urls, strict=True):
                # At first PgBouncer may still refuse every client because of the last fault.
                for _ in range(3):
                    waits = [
                        self._probe("POST", f"{url}/api/v1/events/", json=event),
                        self._probe("GET", f"{url}/healthz?all"),
                    ]
                    self._note(waits)
                    if not all(waits) or "No space left" in self.site.running[name].log.read_text():
                        break
                    sleep(1)
                else:
                    self.notebook.problems.add("outage", f"{name} did not log that the disk is full")

    def cut_connections(self):
        self.site.query(f"SELECT pg_terminate_backend(pid) {SESSIONS}")

    def crash_pgbouncer(self):
        self._crash_for_a_second(self.site.pgbouncer)

    def empty_broker(self):
        with Redis("127.0.0.1", self.site.redis) as broker:
            broker.flushall()

    def crash_broker(self):
        self._crash_for_a_second(self.site.redis)

    def crash_nats(self):
        self._crash_for_a_second(self.site.jetstream.port)

    def freeze_worker(self):
        self._freeze("worker")

    def freeze_relay(self):
        self._freeze("relay")

    def leave_transaction_open(self):
        """A write that takes its place in the outbox, and commits after thousands of later ones."""
        key = self.client.new_id()
        write = Write(key, "events/", self.client.event("order.placed", key, {}, idempotency_key=key))
        self.notebook.writes.append(write)
        slow = self.site.launch("shell", "--no-imports", "-c", SLOW_WRITE, EVENT=json.dumps(write.body))
        self._lasting.append(self._background.submit(self._follow_up, slow, write))

    def fail_receiver(self):
        until = monotonic() + 0.5
        self.receiver.answer = lambda data: 500 if monotonic() < until else 204

    def dump_and_restore(self):
        """The new cluster takes over the old one's port, under the running processes."""
        self.services.stop(self.site.postgres)
        self._probe_outage()
        old, new = self.services.serve_cluster(self._cluster, free_port()), self.services.postgres(own_disk=can_mount())
        login = ["-h", "127.0.0.1", "-U", "postgres", "-p"]
        dump = subprocess.run([program("pg_dumpall"), *login, str(old)], check=True, capture_output=True).stdout
        restore = [program("psql"), *login, str(new), "--no-psqlrc", "--set=ON_ERROR_STOP=1"]
        script = dump.replace(b"CREATE ROLE postgres;", b"", 1) + b"\\connect modledger\nANALYZE;\n"
        subprocess.run(restore, input=script, check=True, stdout=subprocess.DEVNULL)
        for port in (old, new):
            self.services.stop(port)
        self._cluster = new
        self.services.serve_cluster(new, self.site.postgres)

    def _victim(self, command):
        """One that is at work: killing a process that is still loading would prove little."""
        names = self.site.named(command)
        self.random.shuffle(names)
        return wait_for(
            lambda: next((name for name in names if name not in self._frozen and self.site.has_started(name)), None),
            120,
        )

    def _stop_in_a_transaction(self, name, seconds=0.5):
        """Stop a process at the worst time, if one comes soon enough. Gives its open transactions."""
        process, deadline = self.site.running[name], monotonic() + seconds
        with self.site.superuser() as session:
            while True:
                process.send_signal(signal.SIGSTOP)
                held = session.execute(OPEN_TRANSACTIONS, [name]).fetchall()
                if held:
                    # Its COMMIT may have been on the way.
                    sleep(0.2)
                    held = list(set(held) & set(session.execute(OPEN_TRANSACTIONS, [name])))
                if held or monotonic() > deadline:
                    return held
                process.send_signal(signal.SIGCONT)
                sleep(0.02)

    def _freeze(self, command):
        name = self._victim(command)
        self._frozen.add(name)
        held = self._stop_in_a_transaction(name, 10)
        self.frozen_in_transaction += bool(held)
        self._lasting.append(self._background.submit(self._thaw, name, held))

    def _thaw(self, name, held):
        try:
            sleep(LEASE_SECONDS + 2)
            # A database that is down holds no locks.
            with suppress(psycopg.OperationalError):
                if kept := set(held) & set(self.site.query(OPEN_TRANSACTIONS, name)):
                    # A database that was frozen too ends it only now.
                    sleep(0.2)
                    if last := self.site.query("SELECT query FROM pg_stat_activity WHERE pid = %s", kept.pop()[0]):
                        self.notebook.problems.add("leases", f"{name} kept a transaction open after {last}")
        finally:
            self.site.running[name].send_signal(signal.SIGCONT)
            self._frozen.discard(name)

    def _follow_up(self, slow, write):
        slow.wait(120)
        if receipt := slow.log.read_text().partition("\nReceipt ")[2]:
            write.answers.append(json.loads(receipt))
        else:
            write.unknown_attempts += 1
        self.client.send(write)

    def _crash_for_a_second(self, port):
        self.services.crash(port)
        sleep(1)
        self.services.start_again(port)

    def _keep_a_transaction_open(self):
        """From the first fault to the last check, which would stall a feed that waited for old transactions."""
        if self._idle:
            with suppress(psycopg.OperationalError):
                self._idle.execute("SELECT")
                return
            self._idle.close()
        self._idle = self.site.superuser()
        self._idle.execute("BEGIN; SELECT txid_current()")

    def _probe_outage(self, urls=None):
        requests = [
            ("POST", "/api/v1/events/"),
            ("GET", "/api/v1/events/"),
            ("POST", "/api/v1/reports/"),
            ("GET", "/healthz"),
            ("GET", "/admin/"),
        ]
        with ThreadPoolExecutor(10) as pool:
            probes = [
                pool.submit(self._probe, method, url + path)
                for url in urls or self.site.urls
                for method, path in requests
            ]
        self._note([probe.result() for probe in probes])

    def _note(self, waits):
        for waited in filter(None, waits):
            self.notebook.outage_answers += 1
            self.notebook.slowest_outage_answer = max(self.notebook.slowest_outage_answer, waited)

    def _probe(self, method, url, **body):
        """The seconds that the answer took, or None from a web process that is itself down."""
        started = monotonic()
        try:
            answer = self.client.http.request(method, url, headers={"Cookie": f"sessionid={'a' * 32}"}, **body)
        except httpx.TimeoutException:
            return self.notebook.problems.add("outage", f"{method} {url} took more than {HANG_SECONDS} s")
        except httpx.TransportError:
            return None
        if answer.status_code != 503 or "Retry-After" not in answer.headers:
            self.notebook.problems.add("outage", f"{method} {url}: {answer.status_code}")
        return monotonic() - started
