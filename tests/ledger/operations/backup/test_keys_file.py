import pytest
from django.core.management import CommandError

from tests.ledger.operations.backup.disasters import lose_everything, restore
from tests.support.operations import command


def test_backup_writes_no_keys_unasked_and_fails_until_the_current_ones_were_exported(tmp_path, admin_as):
    def refused(name):
        with pytest.raises(CommandError, match="modledger keys export FILE"):
            command("backup", tmp_path / name)
        assert "never been exported" in admin_as("operator").get("/admin/backups/").text
        assert "whole" in command("restore", tmp_path / name, "--check")

    refused("first")
    assert [path.name for path in tmp_path.iterdir()] == ["first"]
    command("keys", "export", tmp_path / "keys")
    command("backup", tmp_path / "second")
    for key in ("master", "signing"):
        command("keys", "rotate", key)
        refused(f"after {key}")
        command("backup", tmp_path / f"with {key}", "--keys", tmp_path / f"{key}.keys")
        command("backup", tmp_path / f"without {key}")


def test_keys_file_is_named_again_only_while_it_is_current(tmp_path):
    for name in ("monday", "tuesday"):
        command("backup", tmp_path / name, "--keys", tmp_path / "keys")
    command("keys", "rotate", "master")
    with pytest.raises(CommandError, match="already exists"):
        command("backup", tmp_path / "wednesday", "--keys", tmp_path / "keys")


def test_keys_that_a_restore_took_from_a_file_count_as_exported(tmp_path):
    with pytest.raises(CommandError, match="never been exported"):
        command("backup", tmp_path / "early")
    command("keys", "export", tmp_path / "keys")
    lose_everything()
    restore(tmp_path / "early", "--keys", tmp_path / "keys")
    assert "Wrote" in command("backup", tmp_path / "next")
