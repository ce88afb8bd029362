import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from config import embedded
from ledger import __version__
from tests.support.processes import ROOT, run

RELEASES = sorted(folder for folder in Path(__file__).parent.glob("[0-9]*") if folder.is_dir())


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def home():
    """An empty data folder, whose database runs until the test ends."""
    with tempfile.TemporaryDirectory() as folder:
        embedded.ensure_running(Path(folder))
        yield Path(folder)
        embedded.release(Path(folder))


def succeeds(home, *arguments):
    done = run(*arguments, MODLEDGER_HOME=str(home))
    assert done.returncode == 0, done.stderr


def unpacked(release, name, folder):
    (folder / name).write_bytes(gzip.decompress((release / f"{name}.gz").read_bytes()))
    return folder / name


def contents(release, home):
    environment = os.environ | {"MODLEDGER_HOME": str(home), "DJANGO_SETTINGS_MODULE": "config.settings"}
    return json.loads(
        subprocess.check_output([sys.executable, "-m", "tests.released.contents", release], env=environment, cwd=ROOT)
    )


def assert_whole(release, home):
    succeeds(home, "verify", "--files", "--checkpoint", release / "early.note")
    succeeds(home, "replay", "--check")
    now = contents(release, home)
    for name, then in json.loads(gzip.decompress((release / "contents.json.gz").read_bytes())).items():
        # A later release may add fields to a state.
        assert now[name] | {"state": {field: now[name]["state"][field] for field in then["state"]}} == then, name


def test_some_release_up_to_this_one_is_frozen():
    assert [folder for folder in RELEASES if folder.name <= __version__]


def test_database_dump_and_its_archive_open_whole(release, home):
    subprocess.run(["tar", "-xzf", release / "home.tar.gz", "--no-same-owner", "-C", home], check=True)
    target = ["--host", embedded.socket_folder(home), "--username", embedded.USER, "--dbname", embedded.DATABASE]
    subprocess.run(
        [embedded.binaries() / "pg_restore", "--exit-on-error", *target, release / "database.dump"], check=True
    )
    assert_whole(release, home)


def test_backup_restores_whole(release, home):
    succeeds(home, "restore", release / "backup")
    assert_whole(release, home)


def test_bundles_verify_and_import(release, home, tmp_path):
    key = ["--key", release / "verifier.key"]
    succeeds(
        home,
        "verify",
        "--bundle",
        unpacked(release, "audit.bundle", tmp_path),
        "--checkpoint",
        release / "early.note",
        *key,
    )
    succeeds(home, "import_events", unpacked(release, "readable.bundle", tmp_path), "--source", "released", *key)
    now = contents(release, home)
    for name, then in json.loads(gzip.decompress((release / "contents.json.gz").read_bytes())).items():
        if name.startswith(("user ", "thread ", "post ", "order ", "attachment ")):
            assert (now[name]["erased"], now[name]["files"]) == (then["erased"], then["files"]), name
        if name.startswith(("user ", "thread ", "post ")):
            assert then["state"].items() <= now[name]["state"].items(), name
