"""The system's own PostgreSQL, PgBouncer and Redis, started for a test on loopback."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg
import pytest

from tests.support.background import wait_for
from tests.support.processes import free_port


def program(name):
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    found = shutil.which(name, path=os.pathsep.join([*map(str, versions), "/usr/sbin", os.environ["PATH"]]))
    if found is None:
        pytest.skip(f"{name} is not installed")
    return found


class Services:
    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="modledger-services-"))
        self._running, self._commands = {}, {}
        self._account = {}
        # None of them will run as root.
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        return self

    def __exit__(self, *error):
        for process in reversed(self._running.values()):
            # In a shell's background job, the others would ignore SIGQUIT.
            process.send_signal(signal.SIGQUIT if process.args[0].endswith("postgres") else signal.SIGKILL)
            process.wait(30)
        shutil.rmtree(self.folder)

    def postgres(self):
        """Start a new cluster that trusts loopback, and give its port."""
        port = free_port()
        initdb = [
            program("initdb"),
            "-D",
            str(port),
            "-U",
            "postgres",
            "--auth=trust",
            "-E",
            "UTF8",
            "--locale=C.UTF-8",
            "--no-sync",
        ]
        subprocess.run(initdb, check=True, capture_output=True, cwd=self.folder, **self._account)
        return self.serve_cluster(port, port)

    def serve_cluster(self, cluster, port):
        """Start a cluster, which is named for the port that it first had."""
        self._start(port, program("postgres"), "-D", cluster, "-p", port, "-h", "127.0.0.1", "-k", "")
        wait_for(lambda: accepts_queries(port), 120)
        return port

    def pgbouncer(self, server_port, *users):
        """Pool a cluster in transaction mode, over few enough connections that clients really share them."""
        port = free_port()
        (self.folder / "users.txt").write_text("".join(f'"{user}" ""\n' for user in users))
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server_port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users.txt\npool_mode = transaction\ndefault_pool_size = 10\n"
            "server_round_robin = 1\nmax_client_conn = 200\nserver_login_retry = 1\nquery_wait_timeout = 5\n"
        )
        return self._start(port, program("pgbouncer"), "pgbouncer.ini")

    def redis(self):
        port = free_port()
        return self._start(port, program("redis-server"), "--port", port, "--bind", "127.0.0.1", "--save", "")

    def process(self, port):
        return psutil.Process(self._running[port].pid)

    def stop(self, port):
        process = self._running.pop(port)
        process.send_signal(signal.SIGINT)
        process.wait(60)

    def crash(self, port):
        kill_with_children(self.process(port))
        self._running.pop(port).wait()

    def start_again(self, port):
        self._start(port, *self._commands[port])

    def _start(self, port, *command):
        with (self.folder / f"{port}.log").open("a") as log:
            process = subprocess.Popen(
                list(map(str, command)), cwd=self.folder, stdout=log, stderr=log, **self._account
            )
        self._running[port], self._commands[port] = process, command
        wait_for(lambda: process.poll() is not None or _listens(port))
        assert process.poll() is None, (self.folder / f"{port}.log").read_text()
        return port


def kill_with_children(server):
    """As near as signals come to a machine's crash: nobody gets to tidy up."""
    server.suspend()
    family = [*server.children(), server]
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_for(lambda: all(map(_has_ended, family)))


def _has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def accepts_queries(port):
    with suppress(psycopg.OperationalError):
        psycopg.connect(host="127.0.0.1", port=port, user="postgres").close()
        return True
    return False
