"""What each user of the file storage does while it is away."""

from contextlib import nullcontext
from datetime import timedelta
from io import BytesIO

import pytest
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command
from django.test import Client
from django.utils import timezone

from config import bucket, storage
from ledger.jobs import runner, services
from ledger.jobs.models import Job
from ledger.log import relay
from ledger.recorder import record
from ledger.runtime import file_storage
from privacy.models import Export
from tests.support import uploads
from tests.support.background import in_thread, run_jobs
from tests.support.database import count_events
from tests.support.facts import member, post
from tests.support.members import page_url
from tests.support.moderating import Desk
from tests.support.privacy import exported
from tests.support.s3 import missing_bucket, unreachable_bucket

AWAY = "The file storage is full or out of reach"


def tomorrow():
    return (timezone.now() + timedelta(days=1)).isoformat()


def test_workers_jobs_wait_longer_than_a_crash_would_and_then_complete(admin_as):
    record(member(), post())
    relay.seal()
    with unreachable_bucket():
        exported()
        admin_as("owner").post("/admin/bundles/do/export/")
        services.start("archive", before=tomorrow())
        for _ in range(runner.ATTEMPTS + 1):
            Job.objects.update(due_at=None)
            run_jobs()
    waiting = Job.objects.filter(status__in=Job.OPEN)
    assert [job.error for job in waiting] == [f"{AWAY} (EndpointConnectionError)."] * 3
    waiting.update(due_at=None)
    run_jobs()
    assert {Export.objects.get().status, *Job.objects.values_list("status", flat=True)} == {"completed"}


@pytest.mark.parametrize(
    "arguments", [("backup", "FILE"), ("export_events", "--readable", "FILE"), ("verify", "--files")]
)
def test_command_ends_with_the_cause(arguments, tmp_path):
    uploads.scanned()
    with unreachable_bucket(), pytest.raises(CommandError, match=AWAY):
        call_command(*(str(tmp_path / "file") if each == "FILE" else each for each in arguments))
    assert count_events("ledger.bundle_exported") == 0


def test_no_look_is_recorded_at_a_file_that_could_not_be_fetched(api, admin_as):
    token, staff, file = api("owner"), admin_as("owner"), uploads.quarantined()
    with unreachable_bucket():
        answers = token.get(f"attachments/{file.id}/content/"), staff.get(f"/admin/files/{file.id}/thumbnail/")
    assert [answer.status_code for answer in answers] == [503, 503]
    assert count_events("attachment.opened") == 0


@pytest.mark.parametrize("is_misnamed", [False, True])
def test_pages_on_archived_events_ask_to_come_back(admin_as, s3, is_misnamed):
    record(member(), post())
    desk, owner = Desk(), admin_as("owner")
    url = page_url(desk, desk.act())
    relay.seal()
    assert services.run_here("archive", before=tomorrow()).result["events"]
    s3.objects.delete()
    assert "cannot be shown just now" in Client().get(url).text
    with missing_bucket(s3), nullcontext() if is_misnamed else unreachable_bucket():
        theirs, ours = Client().get(url), owner.get("/admin/events/", HTTP_ACCEPT="text/html")
    assert (theirs.status_code, "Try again later" in theirs.text, "storage" in theirs.text) == (503, True, False)
    assert (ours.status_code, "<p>The file storage" in ours.text) == (503, True)


def test_silent_bucket_is_waited_for_once_and_asked_again_after_a_pause(monkeypatch):
    monkeypatch.setattr(storage, "SILENCE_SECONDS", 0.1)
    now, sent = [100.0], []
    monkeypatch.setattr(bucket, "monotonic", lambda: now[0])
    with unreachable_bucket(silent=True):
        events = default_storage.bucket.meta.client.meta.events
        events.register("response-received.s3", lambda exception, **_: sent.append(type(exception).__name__))
        for seconds, waits in ((0, 1), (1, 1), (bucket.PAUSE_SECONDS, 2)):
            now[0] += seconds
            with pytest.raises(file_storage.StorageUnavailable, match="does not answer"):
                file_storage.exists("file")
            assert sent.count("ReadTimeoutError") == waits


@pytest.mark.parametrize(("ended_ago", "second"), [(1, "refused"), (bucket.PAUSE_SECONDS + 1, "answered")])
def test_only_soon_after_a_silence_does_one_request_go_ahead_of_the_others(s3, ended_ago, second):
    def ask():
        try:
            file_storage.listing("folder")
        except file_storage.StorageUnavailable:
            return "refused"
        return "answered"

    default_storage._paused_until, meanwhile = bucket.monotonic() - ended_ago, []
    events = default_storage.bucket.meta.client.meta.events
    events.register_last("before-send.s3", lambda **_: meanwhile.append(in_thread(ask).result(30)), "meanwhile")
    first = ask()
    events.unregister("before-send.s3", unique_id="meanwhile")
    assert (first, meanwhile, ask()) == ("answered", [second], "answered")


def test_upload_is_waited_for_as_long_as_it_may_take_to_drain(monkeypatch):
    monkeypatch.setattr(storage, "SILENCE_SECONDS", 0.1)
    with unreachable_bucket(silent=True):
        events, waited = default_storage.bucket.meta.client.meta.events, []
        events.register("response-received.s3", lambda exception, **_: waited.append(exception))
        with pytest.raises(file_storage.StorageUnavailable):
            file_storage.save("file", BytesIO(bytes(bucket.SLOWEST_BYTES_A_SECOND // 10)))
    assert "read timeout=0.19" in str(waited[0].kwargs["error"])
