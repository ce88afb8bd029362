"""Files as format 1 wrote them, of generated data and under throwaway keys. Never write them again: add a folder."""

from pathlib import Path

import pytest

from attachments.models import Attachment
from ledger import erasure
from ledger.archive import parquet
from ledger.backup import journal
from ledger.bundles import lines
from ledger.envelope import audit_hash
from moderation.content.models import Post
from tests.support import uploads
from tests.support.operations import command

FROZEN = Path(__file__).parents[1] / "frozen_formats" / "1"
KEY = ("--key", FROZEN / "verifier.txt")


@pytest.mark.parametrize("name", ["readable.bundle", "chosen.bundle"])
def test_bundle_still_verifies(name):
    assert "are intact" in command("verify", "--bundle", FROZEN / name, *KEY)


def test_readable_bundle_still_imports():
    command("import_events", FROZEN / "readable.bundle", *KEY)
    assert dict(Post.objects.values_list("id", "body")) == {"p1": "Edited ✓", "p2": None}
    assert uploads.stored_bytes(Attachment.objects.get().object_key) == b"A generated file.\n"


def test_segment_still_gives_the_events_that_were_signed():
    with (FROZEN / "segment.parquet").open("rb") as segment, (FROZEN / "readable.bundle").open("rb") as bundle:
        archived = sorted(parquet.Reader(segment).group(0), key=lambda event: event.position)
        signed = [line.audit_hash for _, line in lines.events_in(bundle)]
    assert [audit_hash(event).hex() for event in archived] == signed[:7]


def test_backup_still_opens_with_its_keys_file():
    assert "is whole" in command("restore", FROZEN / "backup", "--check")


def test_journal_still_applies():
    journal.append([(FROZEN / "erasures.jsonl").read_bytes()])
    journal.apply()
    assert erasure.is_closed("u2")
