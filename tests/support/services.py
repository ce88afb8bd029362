"""The system's own PostgreSQL, PgBouncer, Redis and NATS, started for a test on loopback."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Event, Thread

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
        self._account, self._disks = {}, []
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
        for disk in self._disks:
            subprocess.run(["umount", "--lazy", disk], check=True)
        shutil.rmtree(self.folder)

    def postgres(self, *, own_disk=False):
        """Start a new cluster that trusts loopback, and give its port. `own_disk` is for its tables, not its log."""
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
        if own_disk:
            tables = self.folder / str(port) / "base"
            made = tables.rename(tables.with_name("made"))
            tables.mkdir()
            subprocess.run(["mount", "-t", "tmpfs", "tmpfs", tables], check=True)
            self._disks.append(tables)
            subprocess.run(["cp", "--archive", f"{made}/.", tables], check=True)
            shutil.rmtree(made)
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

    def nats(self, config=""):
        """With JetStream, whose files outlast a crash."""
        port = free_port()
        (self.folder / f"{port}.conf").write_text(
            f'listen: "127.0.0.1:{port}"\njetstream {{ store_dir: "{self.folder}/{port}" }}\n{config}'
        )
        return self._start(port, program("nats-server"), "--config", f"{port}.conf")

    @contextmanager
    def full_disk(self, cluster):
        """Leave no room for the tables of a cluster that has a disk of its own."""
        disk = self.folder / str(cluster) / "base"
        subprocess.run(["mount", "-o", f"remount,size={shutil.disk_usage(disk).used + 2**25}", disk], check=True)
        ballast, is_over = disk / "ballast", Event()

        def keep_full():
            with ballast.open("wb", buffering=0) as file:
                while not is_over.is_set():
                    try:
                        file.write(bytes(2**16))
                    except OSError:
                        is_full.set()
                        is_over.wait(0.01)

        is_full, filler = Event(), Thread(target=keep_full)
        filler.start()
        try:
            is_full.wait(30)
            yield
        finally:
            is_over.set()
            filler.join()
            ballast.unlink()
            subprocess.run(["mount", "-o", "remount,size=50%", disk], check=True)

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


@cache
def can_mount():
    with tempfile.TemporaryDirectory() as folder:
        mounted = subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder], capture_output=True).returncode == 0
        return mounted and subprocess.run(["umount", folder]).returncode == 0


@contextmanager
def frozen(server):
    family = [server, *_stop_and_list_children(server)]
    try:
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        yield
    finally:
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def kill_with_children(server):
    """As near as signals come to a machine's crash: nobody gets to tidy up."""
    family = [*_stop_and_list_children(server), server]
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_for(lambda: all(map(_has_ended, family)))


def _stop_and_list_children(server):
    """A signal takes a moment to arrive, in which the server may start one more."""
    server.suspend()
    wait_for(lambda: _has_ended(server) or server.status() == psutil.STATUS_STOPPED)
    return server.children()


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
