"""`up` with its embedded PostgreSQL crashed under it."""

import os
import shutil
import stat
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
import pytest

from config import embedded
from tests.support.background import wait_for
from tests.support.processes import MANAGE, ROOT, Processes, run
from tests.support.receiver import LOOPBACK, Receiver
from tests.support.services import kill_with_children, program


@pytest.fixture
def home():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture(scope="module")
def used_home():
    """For the tests that only start and stop the server, which then need not each create it."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def postmaster(home):
    return psutil.Process(int((home / "postgres/data/postmaster.pid").read_text().split()[0]))


def kill_and_leave_an_orphan(server):
    """As when the kernel kills the postmaster alone, while a backend is too busy to notice."""
    server.suspend()
    orphan = next(child for child in server.children() if "checkpointer" in child.cmdline()[0])
    orphan.suspend()
    server.kill()
    return orphan


def test_up_rides_out_crashes_of_its_database_and_loses_nothing(home, tmp_path):
    with Processes(tmp_path) as processes, Receiver() as receiver:
        up = processes.serve("up", MODLEDGER_HOME=str(home), MODLEDGER_WEBHOOK_NETWORKS=LOOPBACK)
        token = run("create_token", "test", "--role", "owner", MODLEDGER_HOME=str(home)).stdout.strip()
        headers = {"Authorization": f"Bearer {token}"}
        with httpx.Client(base_url=f"{up.url}/api/v1/", headers=headers, trust_env=False, timeout=30) as client:

            def attempt(number):
                event = {"event_type": "order.placed", "aggregate_type": "order", "aggregate_id": number, "payload": {}}
                answer = client.post("events/", json=event, headers={"Idempotency-Key": str(number)})
                assert answer.is_success or (answer.status_code, "Retry-After" in answer.headers) == (503, True)
                return answer.is_success

            def write(numbers):
                with ThreadPoolExecutor(5) as clients:
                    list(clients.map(lambda number: wait_for(lambda: attempt(number)), numbers))

            def verifies():
                job = client.post("verifications/").json()["id"]
                return wait_for(lambda: client.get(f"jobs/{job}/").json()["result"].get("ok"))

            client.post("subscriptions/", json={"url": receiver.url, "event_types": ["order.*"]})
            write(range(20))
            assert verifies()
            kill_with_children(postmaster(home))
            write(range(20, 40))

            orphan = kill_and_leave_an_orphan(postmaster(home))
            try:
                wait_for(lambda: not attempt(40))
                assert not any(attempt(40) for _ in range(15))
            finally:
                orphan.kill()
            write(range(40, 60))

            assert verifies()
            wait_for(lambda: set(receiver.places) == {(str(number), 1) for number in range(60)})
            wait_for(lambda: client.get(f"{up.url}/healthz?all").status_code == 200)
        assert "starting it again" not in up.log.read_text()


@pytest.mark.parametrize("stubborn", [False, True])
def test_last_process_stops_the_database_when_its_supervisor_is_gone(used_home, stubborn):
    home = used_home
    script = f"""
import signal, time
from django.db import connection
from config import supervisor
connection.ensure_connection()
if {stubborn}:
    supervisor.GRACE_SECONDS = 0.1
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
print(flush=True)
time.sleep(60)
"""
    environment = os.environ | {"MODLEDGER_HOME": str(home), "MODLEDGER_SUPERVISED": "[]"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*MANAGE, "shell", "-v0", "-c", script], env=environment, **pipes) as child:
        child.stdout.readline()
        server = postmaster(home)
        child.stdin.close()
        assert child.wait(30) == (1 if stubborn else 143)
    wait_for(lambda: not server.is_running() or server.status() == psutil.STATUS_ZOMBIE, 5)


SIGTERM_AT = """
run = embedded._run
def interrupted(home, *arguments, **options):
    if "{}" in arguments:
        signal.raise_signal(signal.SIGTERM)
    run(home, *arguments, **options)
    print(arguments[1])
embedded._run = interrupted
signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
embedded.ensure_running(home)
"""
ENDINGS = {
    "sigterm as it starts": (SIGTERM_AT.format("start"), 143, "start\nstop\n"),
    "sigterm as it stops": (SIGTERM_AT.format("stop"), 0, "start\nstop\n"),
    "late connection": ("atexit.register(embedded.ensure_running, home); embedded.ensure_running(home)", 0, ""),
    "killed before a child connects": ("embedded.ensure_running(home); supervisor.Child('beat'); os._exit(9)", 9, ""),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_no_ending_leaves_the_database_running(used_home, ending):
    script, status, said = ENDINGS[ending]
    opening = "import atexit, os, pathlib, signal, sys; from config import embedded, supervisor"
    command = [sys.executable, "-c", f"{opening}\nhome = pathlib.Path(sys.argv[1])\n{script}", used_home]
    environment = os.environ | {"MODLEDGER_HOME": str(used_home)}
    done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr, embedded._server_pid(used_home)) == (status, "", None)
    assert done.stdout.endswith(said)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root runs the database under another account")
def test_root_opens_no_private_folder_up(home):
    private = home / "private"
    private.mkdir(mode=0o700)
    # As when ModLedger is installed in root's own home.
    for part in (package := embedded.binaries().parent.parent, package.with_suffix(".libs")):
        shutil.copytree(part, private / part.name, ignore=shutil.ignore_patterns("pginstall", "include"))
    done = run("keys", "show", MODLEDGER_HOME=str(private / "data"), PYTHONPATH=str(private))
    assert done.returncode == 0, done.stderr
    assert {stat.S_IMODE(folder.stat().st_mode) for folder in (home, private, private / "data")} == {0o700}


def test_data_folder_of_an_older_major_version_opens_and_moves_to_a_new_one(home, tmp_path):
    old, new, account = home / "old", home / "new", embedded._account()
    (old / "postgres").mkdir(parents=True)
    os.chown(old / "postgres", account.pw_uid, account.pw_gid)
    home.chmod(0o711)
    as_account = {"user": account.pw_uid, "cwd": old / "postgres", "check": True, "capture_output": True}
    programs = Path(program("initdb")).resolve().parent
    subprocess.run([programs / "initdb", "-D", "data", "-U", "postgres", "-E", "UTF8", "--locale=C"], **as_account)
    with (old / "postgres/data/postgresql.conf").open("a") as file:
        file.write(embedded.SETTINGS)
    subprocess.run(
        [programs / "postgres", "--single", "-D", "data", "postgres"], input=b"CREATE DATABASE modledger", **as_account
    )

    token = run("create_token", "forum", "--role", "platform", MODLEDGER_HOME=str(old))
    assert token.returncode == 0, token.stderr
    files = [tmp_path / "backup", "--keys", tmp_path / "keys"]
    for folder, command in ((old, ["backup", *files]), (new, ["restore", *files]), (new, ["verify"])):
        done = run(*command, MODLEDGER_HOME=str(folder))
        assert done.returncode == 0, done.stderr
    assert (new / "postgres/data/PG_VERSION").read_text() != (old / "postgres/data/PG_VERSION").read_text()

    (old / "postgres/data/PG_VERSION").write_text("9.1\n")
    assert "PostgreSQL 9.1 made this data folder" in run("verify", MODLEDGER_HOME=str(old)).stderr
