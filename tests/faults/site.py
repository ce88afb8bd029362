"""The installation under test: two each of web, relay and worker, one of them behind PgBouncer, and beat."""

import signal
import sys
from threading import RLock

from tests.faults.launch import STARTED
from tests.support import smtp
from tests.support.deployment import Deployment
from tests.support.jetstream import JetStream
from tests.support.network import Link
from tests.support.processes import ROOT, free_port, run
from tests.support.services import can_mount

LEASE_SECONDS = 4
NAMES = ("web-direct", "web-pooled", "relay-direct", "relay-pooled", "worker-direct", "worker-pooled", "beat-direct")


LINKED = "web-direct"


class Site(Deployment):
    def __init__(self, services, processes, folder, problems, sabotage, stack):
        super().__init__(services, folder, own_disk=can_mount())
        # One web process reaches the database over this.
        self.link = stack.enter_context(Link(self.postgres))
        self.jetstream = JetStream(services.nats())
        self.migrate()
        self.token = run("create_token", "faults", "--role", "owner", **self.direct).stdout.strip()
        self.services, self._processes, self._problems = services, processes, problems
        self.mailbox = stack.enter_context(smtp.serving())
        self._settings = self.mailbox.environment | {
            "MODLEDGER_LEASE_SECONDS": str(LEASE_SECONDS),
            "MODLEDGER_WEBHOOK_TIMEOUT_SECONDS": str(LEASE_SECONDS - 1),
            "MODLEDGER_TEAM_OF_ONE": "1",
            "PYTHONPATH": str(ROOT),
            "FAULTS_SABOTAGE": " ".join(sabotage),
        }
        self._ports = {name: free_port() for name in self.named("web")}
        self.urls = [f"http://127.0.0.1:{port}" for port in self._ports.values()]
        self.running = {}
        self._lock = RLock()
        for name in NAMES:
            self._start(name)

    @staticmethod
    def named(command):
        return [name for name in NAMES if name.startswith(command)]

    def has_started(self, name):
        return STARTED in self.running[name].log.read_text()

    def replace(self, name, how=signal.SIGKILL):
        with self._lock:
            self.running[name].send_signal(how)
            self.running[name].wait(60)
            self._start(name)

    def supervise(self):
        """A command may refuse to start while the database is away. Once started, it has to ride out every fault."""
        with self._lock:
            for name, process in self.running.items():
                if process.poll() is not None:
                    if self.has_started(name):
                        self._problems.add("processes", f"{name} ended with {process.returncode}: {process.log.name}")
                    self._start(name)

    def launch(self, *arguments, route="direct", **environment):
        environment = getattr(self, route) | self._settings | environment
        return self._processes.start(*arguments, command=[sys.executable, "-m", "tests.faults.launch"], **environment)

    def query(self, statement, *params):
        with self.superuser() as connection:
            return connection.execute(statement, params or None).fetchall()

    def _start(self, name):
        command, route = name.split("-")
        port = ["--port", self._ports[name]] if command == "web" else []
        linked = {"DATABASE_URL": self.direct["DATABASE_URL"].replace(f":{self.postgres}/", f":{self.link.port}/")}
        self.running[name] = self.launch(
            command, *port, route=route, PGAPPNAME=name, **linked if name == LINKED else {}
        )
