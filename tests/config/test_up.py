import re
import shutil
import signal
import socket
import stat
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import Mock

import httpx
import psutil
import pytest
from celery.worker import state
from django.db import transaction

from config import embedded
from config.celery import app
from config.management.commands.worker import Worker
from ledger import __version__
from ledger.integrity import installation
from ledger.jobs import services as jobs
from ledger.jobs.models import Job
from ledger.keys import keyring
from ledger.recorder import record
from moderation.content.models import Post
from tests.support.background import wait_for, wait_until_blocked
from tests.support.database import count_events, sql
from tests.support.facts import post
from tests.support.processes import ROOT, free_port, is_healthy, run


@pytest.fixture
def home():
    """Too long for a socket's path, and with a space in it."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder) / ("a long name " * 9).strip()


def family(up, home):
    server = int((home / "postgres/data/postmaster.pid").read_text().split()[0])
    return [*psutil.Process(up.pid).children(), psutil.Process(server)]


def all_gone(processes):
    return not any(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in processes)


def test_up_starts_everything_revives_a_child_stops_all_and_keeps_the_data(processes, home):
    up = processes.serve("up", MODLEDGER_HOME=str(home))
    assert re.search(r"Password: +\S{20}", up.log.read_text())
    token = run("create_token", "test", "--role", "owner", MODLEDGER_HOME=str(home)).stdout
    assert re.fullmatch(r"\S+\n", token)
    with httpx.Client(headers={"Authorization": f"Bearer {token.strip()}"}, trust_env=False, timeout=30) as client:
        event = {"event_type": "order.placed", "aggregate_type": "order", "aggregate_id": 1, "payload": {}}
        event_id = client.post(f"{up.url}/api/v1/events/", json=event).json()["event_id"]
        wait_for(lambda: client.get(f"{up.url}/api/v1/events/{event_id}/").json()["position"] is not None)
        next(child for child in family(up, home) if "worker" in child.cmdline()).kill()
        job = client.post(f"{up.url}/api/v1/verifications/").json()["id"]
        wait_for(lambda: client.get(f"{up.url}/api/v1/jobs/{job}/").json()["result"].get("ok"))

        everyone = family(up, home)
        assert len(everyone) == 5
        for private in (home / "keys", embedded.socket_folder(home), home / "postgres"):
            assert stat.S_IMODE(private.stat().st_mode) == 0o700
        up.send_signal(signal.SIGINT)
        assert (up.wait(15), "shutdown" in up.log.read_text()) == (0, False)
        wait_for(lambda: all_gone(everyone), 2)

        again = processes.serve("up", MODLEDGER_HOME=str(home))
        assert client.get(f"{again.url}/api/v1/events/{event_id}/").status_code == 200
    assert "Password" not in again.log.read_text()
    everyone = family(again, home)
    again.kill()
    wait_for(lambda: all_gone(everyone))


def test_up_stops_in_the_middle_of_an_upgrade_which_the_next_start_finishes(processes):
    record(post())
    sql("UPDATE content_post SET body = 'As the last release folded it'")
    job = Job.objects.create(kind="replay", context={"recorded_by": jobs.UPGRADE})
    with transaction.atomic():
        # The replay waits for this lock, and never gets any further.
        sql("LOCK content_post")
        up = processes.start("up", "--port", free_port())
        wait_until_blocked()
        up.send_signal(signal.SIGINT)
        assert up.wait(15) == 0
    assert "The next start does the rest" in up.log.read_text()
    # Stands in for the time that its lease has left.
    assert Job.objects.filter(id=job.id, status="running").update(due_at=None)
    installation.prepare()
    assert (Job.objects.get(id=job.id).status, Post.objects.get().body) == ("completed", "A body")


def test_ctrl_c_is_the_normal_end_of_web(processes):
    web = processes.serve()
    web.send_signal(signal.SIGINT)
    assert (web.wait(15), web.log.read_text()) == (0, "")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_either_signal_is_the_normal_end_of_a_worker_and_sighup_is_left_alone(monkeypatch, number):
    handlers, worker = {}, Mock(spec=Worker, app=app, hostname="worker", _isatty=False)
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    monkeypatch.setattr(state, "should_stop", None)
    Worker.install_platform_tweaks(worker, worker)
    handlers[number]()
    assert (state.should_stop, handlers[signal.SIGHUP]) == (0, signal.getsignal(signal.SIGHUP))


def test_busy_port_and_unreachable_database_get_one_line():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        refusals = {"already in use": run("up", "--port", busy.getsockname()[1])}
    refusals["Cannot reach the database"] = run(
        "up", "--port", free_port(), DATABASE_URL=f"postgresql://u@127.0.0.1:{free_port()}/x"
    )
    refusals["reach the database"] = run("migrate", DATABASE_URL=f"postgresql://u@127.0.0.1:{free_port()}/x")
    # Only the flag in full moves the demo to a folder of its own.
    refusals["--dem"] = run("up", "--dem", "--port", free_port())
    refusals["--role"] = run("create_token", "x")
    for cause, done in refusals.items():
        assert (done.returncode, len(done.stderr.splitlines()), cause in done.stderr) == (1, 1, True), done.stderr


def test_demo_never_mixes_into_real_data():
    record(post())
    done = run("up", "--demo", "--port", free_port())
    assert (done.returncode, "holds real data" in done.stderr, count_events()) == (1, True, 1)


def test_missing_master_key_stops_the_program_and_is_not_replaced():
    keyring.MASTER.path.unlink()
    done = run("up", "--port", free_port())
    assert (done.returncode, "master key is missing" in done.stderr, keyring.MASTER.exists()) == (1, True, False)


def test_installed_wheel_runs_the_demo_in_its_own_folder(processes, tmp_path, home):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "*.egg-info", "__pycache__", "build"))
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, source], check=True
    )
    environment = {"PYTHONPATH": str(site), "MODLEDGER_HOME": "", "XDG_DATA_HOME": str(home)}
    up = processes.serve("up", "--demo", command=[sys.executable, str(site / "bin/modledger")], **environment)
    wait_for(lambda: "ready at" in up.log.read_text())
    assert [path.name for path in home.iterdir()] == ["modledger-demo"]
    with httpx.Client(base_url=up.url, trust_env=False, follow_redirects=True, timeout=30) as client:
        client.get("/")
        login = {"username": "owner", "password": re.search(r"Password: +(\S+)", up.log.read_text())[1]}
        dashboard = client.post(
            "/admin/login/?next=/admin/", data=login | {"csrfmiddlewaretoken": client.cookies["csrftoken"]}
        ).text
        assert "Events per day" in dashboard
        assert "Dieses Formular ist nicht geöffnet" in client.get("/notice/?lang=de").text
        for url in re.findall(r'(?:href|src)="(/(?:static|admin)/[^"]*)"', dashboard):
            assert client.get(url).status_code == 200, url
    up.terminate()
    assert up.wait(15) == 0
    assert not is_healthy(up.url)


def test_version_is_modledgers():
    assert run("--version").stdout == f"{__version__}\n"
