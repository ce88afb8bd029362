"""Against the real daemon, whose only signature is a harmless one made here."""

import os
import shutil
import socket
import subprocess
import tempfile
import zlib
from contextlib import contextmanager
from pathlib import Path

import pytest
from django.core import checks
from django.utils import timezone

from attachments import services
from attachments.scans import clamd
from ledger.admin.links import url_of
from ledger.jobs.models import Job
from tests.support.background import run_jobs, wait_for
from tests.support.processes import free_port
from tests.support.uploads import PDF, now, picture, scanned

MARKER = b"a harmless marker for ModLedger's tests"
PROGRAM = shutil.which("clamd", path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")


@contextmanager
def running_clamd(*options):
    if PROGRAM is None:
        pytest.skip("clamd is not installed (Debian's clamav-daemon)")
    # A socket's path must be short, and pytest's folders are not.
    with tempfile.TemporaryDirectory() as name:
        folder, path = Path(name), f"{name}/socket"
        (folder / "test.ndb").write_text(f"ModLedger.Test:0:*:{MARKER.hex()}\n")
        lines = ["Foreground yes", f"DatabaseDirectory {folder}", f"LocalSocket {path}", *options]
        (folder / "clamd.conf").write_text("\n".join(lines) + "\n")
        with subprocess.Popen([PROGRAM, "--config-file", folder / "clamd.conf"]) as daemon:
            try:
                wait_for(lambda: daemon.poll() is not None or is_listening(path))
                assert daemon.poll() is None
                yield path
            finally:
                daemon.kill()


def is_listening(path):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(path) == 0


@pytest.fixture(scope="module")
def addresses():
    port = free_port()
    with running_clamd("TCPAddr 127.0.0.1", f"TCPSocket {port}", "StreamMaxLength 1M", "AlertExceedsMax yes") as path:
        yield {"path": path, "unix": f"unix://{path}", "tcp": f"127.0.0.1:{port}"}


@pytest.mark.parametrize("kind", ["path", "unix", "tcp"])
def test_clamav_quarantines_what_it_finds_and_passes_the_rest(addresses, kind, settings):
    settings.MODLEDGER_CLAMD_ADDRESS = addresses[kind]
    clean, marked = scanned(), scanned(b"text\n" * 100_000 + MARKER)
    assert (clean.status, clean.engines) == ("available", ["blocklist", "pillow", "clamav"])
    assert (marked.status, marked.finding) == ("quarantined", "ClamAV found ModLedger.Test.UNOFFICIAL.")


def test_admin_says_virus_checked_only_once_an_antivirus_has_run(addresses, settings, admin_as):
    moderator, clean, marked = admin_as("moderator"), scanned(PDF), scanned(MARKER)
    settings.MODLEDGER_CLAMD_ADDRESS = addresses["path"]
    assert "No antivirus ran" in moderator.get(url_of(clean)).text
    assert "virus-checked" not in moderator.get(url_of(clean)).text.lower()
    for attachment in (clean, marked):
        services.rescan(attachment_id=attachment.id)
    run_jobs()
    assert "Virus-checked by ClamAV" in moderator.get(url_of(clean)).text
    assert (marked.status, now(marked).status) == ("available", "quarantined")


def test_file_stays_pending_while_the_scanner_is_down_and_is_retried(addresses, settings, tmp_path, admin_as):
    settings.MODLEDGER_CLAMD_ADDRESS = str(tmp_path / "none")
    attachment = scanned()
    for _ in range(7):
        Job.objects.update(due_at=None)
        run_jobs()
    assert now(attachment).status == "pending"
    assert "ClamAV is out of reach" in admin_as("moderator").get("/admin/quarantine/").text

    settings.MODLEDGER_CLAMD_ADDRESS = addresses["path"]
    Job.objects.update(due_at=None)
    run_jobs()
    assert (now(attachment).status, now(attachment).virus_checked) == ("available", True)


def test_long_outage_is_retried_less_often(settings, tmp_path):
    settings.MODLEDGER_CLAMD_ADDRESS = str(tmp_path / "none")
    scanned()
    Job.objects.update(due_at=None, created_at="2020-01-01T00:00Z")
    before = timezone.now()
    run_jobs()
    assert (Job.objects.get().due_at - before).total_seconds() >= 299


def test_error_from_the_scanner_is_not_a_clean_verdict(addresses, settings):
    settings.MODLEDGER_CLAMD_ADDRESS = addresses["path"]
    assert scanned(b"text\n" * 1_000_000).status == "pending"
    assert "ClamAV" in Job.objects.get().error


def test_damaged_image_does_not_wait_for_a_scanner_that_is_down(settings, tmp_path):
    settings.MODLEDGER_CLAMD_ADDRESS = str(tmp_path / "none")
    attachment = scanned(picture()[:2000])
    assert (attachment.status, attachment.virus_checked) == ("quarantined", False)


def test_address_is_checked_at_start(settings):
    assert clamd.parse("tcp://[::1]") == ("::1", 3310)
    settings.MODLEDGER_CLAMD_ADDRESS = "127.0.0.1:port"
    assert "attachments.E001" in [problem.id for problem in checks.run_checks()]


def inflating_pdf(megabytes):
    packed = zlib.compress(b" " * (megabytes * 2**20) + MARKER)
    stream = b"1 0 obj\n<</Length %d/Filter/FlateDecode>>\nstream\n%b\nendstream\nendobj\n" % (len(packed), packed)
    return b"%PDF-1.4\n" + stream + b"trailer<</Root 1 0 R>>\n%%EOF\n"


@pytest.mark.parametrize("alerts", ["yes", "no"])
def test_no_check_is_claimed_for_what_the_scanner_may_have_skipped(settings, admin_as, api, alerts):
    with running_clamd("MaxFileSize 25M", "MaxScanSize 100M", f"AlertExceedsMax {alerts}") as path:
        settings.MODLEDGER_CLAMD_ADDRESS = path
        small, large, plain = scanned(inflating_pdf(1)), scanned(inflating_pdf(27)), scanned(PDF)
    assert (large.status, large.finding) == ("quarantined", "It unpacks to more than ClamAV checks.")
    assert (small.status, plain.status) == ("quarantined", "available")
    for file, is_checked in ((large, False), (plain, alerts == "yes")):
        assert ("Virus-checked" in admin_as("moderator").get(url_of(file)).text) == is_checked
        assert api("platform").get(f"attachments/{file.id}/").json()["virus_checked"] == is_checked
