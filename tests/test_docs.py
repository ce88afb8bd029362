import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from ledger import reading
from ledger.log import relay
from ledger.recorder import record
from tests.support.docs import write_examples
from tests.support.facts import edit, post
from tests.support.processes import ROOT, Processes, run

USE_POLLS = """
from django.test import Client
from ledger.integrity import installation
installation.prepare()
from ledger import metrics, retention
from ledger.errors import Denied
from ledger.runtime.context import acting
from ledger.erasure import destroy_keys
from ledger.identity.services import create_staff
from ledger.models import DataKey
from polls import services
from polls.models import Poll

services.open_poll(poll_id="1", author_id="u1", question="Tea or coffee?")
try:
    services.open_poll(poll_id="2", author_id="u1", question="Tea.")
except Denied as denial:
    print(denial.message)
print(b"modledger_open_polls 1.0" in metrics.exposition(), retention.is_in_dispute(Poll.objects.get()))
client = Client()
with acting(recorded_by="system:cli"):
    client.force_login(create_staff(username="mod", password="a generated password", roles=["moderator"]))
client.post("/admin/polls/poll/1/do/close/")
print("closed the poll" in client.get("/admin/polls/poll/1/history/").text)
print(client.get("/api/v1/entities/poll/1/?version=1").json()["state"])
destroy_keys([key.key_id for key in DataKey.objects.filter(owner="u1")], cause="test")
print(Poll.objects.values_list("question", "closed").get())
"""


def test_new_aggregate_gets_history_time_travel_erasure_and_admin(tmp_path):
    write_examples("guides/extending.md", tmp_path)
    write_examples("reference/hooks.md", tmp_path)
    with tempfile.TemporaryDirectory() as home:
        site = {"PYTHONPATH": str(tmp_path), "DJANGO_SETTINGS_MODULE": "site_settings", "MODLEDGER_HOME": home}
        assert run("makemigrations", "polls", **site).returncode == 0
        done = run("shell", "--no-imports", "-c", USE_POLLS, **site)
    assert done.stdout.splitlines() == [
        "A poll must ask a question.",
        "True True",
        "True",
        "{'author_id': 'u1', 'question': 'Tea or coffee?', 'closed': False}",
        "(None, True)",
    ], done.stderr


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")
def test_tutorial_leads_to_a_decided_case():
    page = (ROOT / "docs/guides/tutorial.md").read_text()
    script = "".join(re.findall(r'^```sh title="tutorial.sh"\n(.*?)^```', page, re.DOTALL | re.MULTILINE))
    with tempfile.TemporaryDirectory() as home, Processes(Path(home)) as processes:
        site = {"MODLEDGER_HOME": f"{home}/data", "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        site |= {"URL": processes.serve("up", **site).url, "no_proxy": "*"}
        shell = ["bash", "-eo", "pipefail", "-c", script]
        done = subprocess.run(shell, env=os.environ | site, capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["1", '"open"', '"resolved"', "true", "1", "false"], done.stderr


def test_strangers_verifier_from_the_format_page_accepts_our_hashes_and_proofs(tmp_path, api):
    write_examples("reference/format.md", tmp_path)
    stranger = runpy.run_path(tmp_path / "verifier.py")
    record(post(occurred_at="2020-01-01T00:00:00Z"), edit(actor_id='é "\\\n\x01\x7f\N{BICYCLE}', metadata={"a": 1}))
    relay.seal()
    auditor = api("auditor")
    key = auditor.get("log/key/").text
    for event in reading.history("post", "p1"):
        shown = auditor.get(f"events/{event.stored.event_id}/").json()
        digest = stranger["audit_hash"](shown, event.stored.payload, event.stored.metadata)
        assert digest.hex() == shown["audit_hash"]
        proof = auditor.get(f"events/{shown['event_id']}/proof/").json()
        assert (stranger["is_proved"](digest, proof, key), stranger["is_proved"](bytes(32), proof, key)) == (
            True,
            False,
        )


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_migrations_match_the_models():
    done = run("makemigrations", "--check", "--dry-run")
    assert done.returncode == 0, done.stdout
