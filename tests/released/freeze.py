"""`python -m tests.released.freeze` adds this release's folder. It never replaces one."""

import gzip
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import django

import tests.environment  # noqa: F401
from tests.support.accounts import as_operator
from tests.support.operations import back_up

os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
django.setup()

from django.conf import settings  # noqa: E402

from config import embedded  # noqa: E402
from ledger import __version__  # noqa: E402
from ledger.identity.services import create_first_owner  # noqa: E402
from ledger.integrity import installation  # noqa: E402
from ledger.keys import keyring  # noqa: E402
from ledger.log import relay, tree  # noqa: E402
from ledger.recorder import record  # noqa: E402
from ledger.runtime import conf  # noqa: E402
from ledger.site import demo  # noqa: E402
from tests.support.background import run_jobs  # noqa: E402
from tests.support.delivery import deliver  # noqa: E402
from tests.support.facts import edit, order  # noqa: E402
from tests.support.operations import archive_all, command, erase  # noqa: E402


def generate(folder):
    """The demo, and what it lacks: an archive, rotated keys, a fork, an erasure and a repeatable request."""
    installation.prepare()
    with as_operator():
        create_first_owner()
    demo.load()
    run_jobs()
    deliver()
    (folder / "early.note").write_text(tree.latest_checkpoint().note)
    record(order(payload={"total": 12}, idempotency_key="released", subject_id="u2", metadata={"ip": "192.0.2.1"}))
    relay.seal()
    archive_all()
    for key in ("signing", "master"):
        command("keys", "rotate", key)
    command("fork", "create", "trial")
    record(edit("p1", "Only in the fork", fork_id="trial"), order("o2", {"a": 1}, subject_id="to-erase"))
    erase("to-erase")
    run_jobs()
    deliver()


def freeze(folder):
    (folder / "verifier.key").write_text(f"{keyring.signer().verifier}\n")
    contents = subprocess.run([sys.executable, "-m", "tests.released.contents"], check=True, capture_output=True)
    (folder / "contents.json.gz").write_bytes(gzip.compress(contents.stdout))
    with tempfile.TemporaryDirectory() as scratch:
        for name, flags in (("audit", []), ("readable", ["--readable"])):
            command("export_events", Path(scratch, name), *flags)
            (folder / f"{name}.bundle.gz").write_bytes(gzip.compress(Path(scratch, name).read_bytes()))
    back_up(folder / "backup")
    relay.seal()
    dump = [embedded.binaries() / "pg_dump", "--format=custom", "--no-owner", "--no-privileges"]
    subprocess.run([*dump, "--file", folder / "database.dump", settings.MODLEDGER_DATABASE_DSN], check=True)
    with tarfile.open(folder / "home.tar.gz", "w:gz") as home:
        for name in ("keys", "checkpoints", "files"):
            home.add(conf.home() / name, name)


release = Path(__file__).parent / __version__
release.mkdir()
generate(release)
freeze(release)
