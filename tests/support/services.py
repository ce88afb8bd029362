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
        self._running = []
        self._account = {}
        # None of them will run as root.
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        return self

    def __exit__(self, *error):
        for process in reversed(self._running):
            process.send_signal(signal.SIGQUIT)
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
        self._start(port, program("postgres"), "-D", port, "-p", port, "-h", "127.0.0.1", "-k", "")
        wait_for(lambda: _accepts_queries(port))
        return port

    def pgbouncer(self, server_port, *users):
        """Pool a cluster in transaction mode, over few enough connections that clients really share them."""
        port = free_port()
        (self.folder / "users.txt").write_text("".join(f'"{user}" ""\n' for user in users))
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server_port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users.txt\npool_mode = transaction\ndefault_pool_size = 10\n"
            "server_round_robin = 1\nmax_client_conn = 200\n"
        )
        return self._start(port, program("pgbouncer"), "pgbouncer.ini")

    def redis(self):
        port = free_port()
        return self._start(port, program("redis-server"), "--port", port, "--bind", "127.0.0.1", "--save", "")

    def _start(self, port, *command):
        with (self.folder / f"{port}.log").open("w") as log:
            process = subprocess.Popen(
                list(map(str, command)), cwd=self.folder, stdout=log, stderr=log, **self._account
            )
        self._running.append(process)
        wait_for(lambda: process.poll() is not None or _listens(port))
        assert process.poll() is None, (self.folder / f"{port}.log").read_text()
        return port


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _accepts_queries(port):
    with suppress(psycopg.OperationalError):
        psycopg.connect(host="127.0.0.1", port=port, user="postgres").close()
        return True
    return False
