from io import BytesIO

import pytest
from django.core.management import CommandError, call_command

from attachments import services
from attachments.storage import integrity
from ledger.runtime import file_storage
from tests.support.database import sql
from tests.support.s3 import missing_bucket
from tests.support.uploads import scanned


def test_verify_names_altered_and_missing_files(any_storage, held, capsys, monkeypatch):
    monkeypatch.setattr(integrity, "FILES_A_BATCH", 2)
    intact, altered, missing, deleted, kept = (scanned(b"text") for _ in range(5))
    held.add(kept.id)
    for attachment in (deleted, kept):
        services.delete(attachment_id=attachment.id)
    file_storage.remove(deleted.object_key)
    call_command("verify", "--files")
    assert "Verified 4 files" in capsys.readouterr().out

    file_storage.remove(altered.object_key, missing.object_key, kept.object_key)
    file_storage.save(altered.object_key, BytesIO(b"texT"))
    sql("DELETE FROM attachments_attachment")
    with pytest.raises(CommandError, match="3 of 4 files") as refusal:
        call_command("verify", "--files")
    for fault in (f"{altered.id} is altered", f"{missing.id} is missing", f"{kept.id} is missing"):
        assert fault in str(refusal.value)
    assert intact.id not in str(refusal.value)


@pytest.mark.parametrize("arguments", [("verify", "--files"), ("sweep_attachments",)])
def test_command_ends_at_a_missing_bucket_and_names_the_setting(s3, arguments):
    scanned()
    with missing_bucket(s3), pytest.raises(CommandError, match="MODLEDGER_STORAGE_URL"):
        call_command(*arguments)
