"""A real process is killed at each point where the storage and the ledger disagree."""

import signal
import subprocess
import sys
from datetime import timedelta

import pytest
from django.core.management import call_command

from attachments.models import Attachment
from attachments.storage import sweep
from ledger.jobs.models import Job
from tests.support.background import run_jobs
from tests.support.database import count_events
from tests.support.processes import ROOT
from tests.support.uploads import now, picture, scanned, stored_keys

SCRIPT = """
import os, signal, django
django.setup()
from attachments import services
from ledger.runtime import file_storage
from tests.support.background import run_jobs
from tests.support.uploads import pending

def die(*args):
    os.kill(os.getpid(), signal.SIGKILL)

def then_die(step):
    return lambda *args: die(step(*args))
"""


def killed_in(code):
    ended = subprocess.run([sys.executable, "-c", SCRIPT + code], cwd=ROOT, capture_output=True, text=True)
    assert ended.returncode == -signal.SIGKILL, ended.stderr
    # Its lease runs out.
    Job.objects.update(due_at=None)


def test_kill_between_storing_and_recording_leaves_only_an_unserved_stray(platform, monkeypatch):
    acknowledged = scanned()
    killed_in("file_storage.save = then_die(file_storage.save); pending()")
    assert len(stored_keys() - set(acknowledged.stored_files())) == 1
    assert [each["id"] for each in platform.get("attachments/").json()["results"]] == [acknowledged.id]

    monkeypatch.setattr(sweep, "GRACE", timedelta(seconds=-1))
    call_command("sweep_attachments")
    assert stored_keys() == set(acknowledged.stored_files())
    assert platform.get(f"attachments/{acknowledged.id}/content/").getvalue() == picture()


def test_kill_during_the_first_scan_loses_no_acknowledged_file(platform):
    killed_in("pending(); file_storage.save = then_die(file_storage.save); run_jobs()")
    run_jobs()
    attachment = Attachment.objects.get()
    assert platform.get(f"attachments/{attachment.id}/content/").getvalue() == picture()
    assert stored_keys() == set(attachment.stored_files())


@pytest.mark.parametrize("removal", ["die", "then_die(file_storage.remove)"])
def test_kill_between_recording_and_removing_serves_nothing_and_still_removes(platform, removal):
    attachment = scanned()
    killed_in(f"services.delete(attachment_id={attachment.id!r}); file_storage.remove = {removal}; run_jobs()")
    assert platform.get(f"attachments/{attachment.id}/content/").status_code == 404
    run_jobs()
    assert (stored_keys(), now(attachment).stored, count_events("attachment.bytes_removed")) == (set(), False, 1)
