from datetime import timedelta
from io import BytesIO

import pytest
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command
from django.utils import timezone

from attachments import services, tasks
from attachments.storage import files, sweep
from ledger.jobs.models import Job
from ledger.runtime import file_storage
from tests.support.background import run_jobs
from tests.support.database import sql, tamper
from tests.support.uploads import scanned, stored_keys


@pytest.fixture
def sweep_after(monkeypatch):
    def run(hours, *flags):
        with monkeypatch.context() as patch:
            patch.setattr(
                sweep, "timezone", type("Later", (), {"now": lambda: timezone.now() + timedelta(hours=hours)})
            )
            call_command("sweep_attachments", *flags)

    return run


def plant(*keys):
    for key in keys:
        file_storage.save(key, BytesIO(b"stray"))
    return set(keys)


def test_sweep_takes_only_day_old_strays_of_its_own_folder(any_storage, sweep_after):
    recorded = set(scanned().stored_files())
    strays = plant(files.key_of("never recorded"), "attachments/odd/place/file")
    others = plant("exports/a.zip", "archive/a.parquet", "attachments-of-others/a")
    sweep_after(23)
    assert stored_keys() == recorded | strays
    sweep_after(25)
    assert stored_keys() == recorded
    assert all(map(default_storage.exists, others))


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM attachments_attachment",
        "UPDATE attachments_attachment SET status = 'deleted', deleted = true, stored = false, object_key = 'x'",
        "DELETE FROM attachments_attachment; DELETE FROM ledger_heads",
        "DELETE FROM attachments_attachment; DELETE FROM ledger_heads; DELETE FROM ledger_events",
    ],
)
def test_damaged_tables_are_no_proof_of_a_stray(damage, sweep_after):
    recorded = set(scanned().stored_files())
    tamper(damage)
    sweep_after(25)
    assert stored_keys() == recorded


def test_sweep_keeps_held_bytes_and_takes_removed_ones_that_came_back(held, sweep_after):
    kept, removed = scanned(), scanned()
    held.add(kept.id)
    for attachment in (kept, removed):
        services.delete(attachment_id=attachment.id)
    run_jobs()
    plant(removed.object_key)
    sweep_after(25)
    assert stored_keys() == set(kept.stored_files())


def test_storage_of_another_installation_is_left_alone_unless_forced(sweep_after):
    theirs = plant(*(files.key_of(f"theirs {n}") for n in range(60)))
    with pytest.raises(CommandError, match="another installation"):
        sweep_after(25)
    assert stored_keys() == theirs
    sweep_after(25, "--force")
    assert stored_keys() == set()


def test_deleted_file_that_came_back_goes_however_many_strays_there_are(sweep_after):
    deleted = services.delete(attachment_id=scanned().id)
    run_jobs()
    theirs = plant(*(files.key_of(f"theirs {n}") for n in range(12)))
    plant(deleted.object_key)
    with pytest.raises(CommandError, match="another installation"):
        sweep_after(25)
    assert stored_keys() == theirs


def test_beat_starts_a_sweep_only_when_the_last_is_old():
    for _ in range(2):
        tasks.sweep_when_due()
        run_jobs()
    assert [job.status for job in Job.objects.all()] == ["completed"]
    sql("UPDATE ledger_jobs SET created_at = created_at - interval '7 hours'")
    tasks.sweep_when_due()
    assert Job.objects.count() == 2
