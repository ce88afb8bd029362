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
from tests.support.docs import apply_changes, write_examples
from tests.support.facts import edit, post
from tests.support.processes import ROOT, Processes, run


def run_with_polls(folder, script):
    """The scripts assert as they go, in a process of their own that has the app."""
    with tempfile.TemporaryDirectory() as home:
        site = {"PYTHONPATH": f"{folder}:{ROOT}", "DJANGO_SETTINGS_MODULE": "site_settings", "MODLEDGER_HOME": home}
        assert run("makemigrations", "polls", **site).returncode == 0
        done = run("shell", "--no-imports", "-c", f"from tests.polls import {script}; print({script}())", **site)
    assert done.stdout.strip() == "finished", done.stderr


def test_new_aggregate_gets_history_time_travel_erasure_admin_and_rest_and_each_hook_is_called(tmp_path):
    write_examples("guides/extending.md", tmp_path)
    write_examples("reference/hooks.md", tmp_path)
    run_with_polls(tmp_path, "use_hooks")


def test_poll_that_describes_itself_as_content_is_reported_hidden_searched_held_and_erased_alone(tmp_path):
    write_examples("guides/extending.md", tmp_path)
    apply_changes("guides/extending.md", tmp_path)
    run_with_polls(tmp_path, "moderate")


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


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_migrations_match_the_models():
    done = run("makemigrations", "--check", "--dry-run")
    assert done.returncode == 0, done.stdout
