"""A marker goes into every personal field of every event type, and after erasure it is nowhere."""

import subprocess
from base64 import b64encode
from urllib.parse import quote
from zipfile import ZipFile, is_zipfile

from django.conf import settings

from attachments.tasks import pick_up
from config import embedded
from ledger import erasure, reading, registry
from ledger.identity import services as identity
from ledger.integrity import replay
from ledger.jobs import services as jobs
from ledger.jobs.tasks import resend_due_jobs
from ledger.log import relay
from ledger.models import ChainHead, DataKey
from ledger.recorder import record
from ledger.runtime import conf
from privacy.deletions import deadlines
from privacy.models import Export, Hold
from privacy.services import exports
from tests.privacy.planting import plant
from tests.support import uploads
from tests.support.accounts import PASSWORD, as_operator
from tests.support.background import drift, verify, wait_for
from tests.support.delivery import deliver
from tests.support.facts import member, order, post, thread
from tests.support.privacy import approved, release

# One word that a stemmer leaves alone, so that it shows in the search index too.
MARKER = "zqxjmarkzq"
BYSTANDER = "zqxjotherzq"


def spellings(word):
    """As text, as pg_dump writes bytes, and at each alignment in base64."""
    raw = word.encode()
    return [raw, raw.hex().encode(), *(b64encode(raw[skip:])[:8] for skip in range(3))]


def dump():
    command = [embedded.binaries() / "pg_dump", "--dbname", settings.MODLEDGER_DATABASE_DSN]
    return subprocess.run(command, capture_output=True, check=True).stdout


def files():
    found = []
    for folder in (path for path in conf.home().iterdir() if path.name != "postgres"):
        for path in filter(lambda path: path.is_file(), [folder, *folder.rglob("*")]):
            found += [str(path).encode(), path.read_bytes()]
            if is_zipfile(path):
                with ZipFile(path) as archive:
                    found += map(archive.read, archive.namelist())
    return b"\n".join(found)


def answers(owner):
    """Every list in the OpenAPI document, every row of each, and every entity with its history."""
    relay.seal()
    readable = [
        path for path, methods in owner.get("/api/schema/", format="json").json()["paths"].items() if "get" in methods
    ]
    paths = []
    for head in ChainHead.objects.filter(version__gt=0):
        name = f"{head.aggregate_type}/{quote(head.aggregate_id)}/"
        paths += [f"entities/{name}", f"entities/{name}?version=1", f"history/{name}"]
    found = [owner.get(path).getvalue() for path in paths]
    for path in (path for path in readable if "{" not in path):
        found.append(owner.get(path).getvalue())
        for query in ({}, {"user_id": "u1"}, {"q": MARKER}):
            answer = owner.get(path, limit=1000, **query)
            found.append(answer.getvalue())
        listed = owner.get(path, limit=1000)
        rows = listed.json().get("results", []) if listed["Content-Type"] == "application/json" else []
        for row in (row for row in rows if "id" in row):
            details = [other for other in readable if other.startswith(f"{path}{{id}}")]
            found += [owner.get(other.replace("{id}", quote(str(row["id"])))).getvalue() for other in details]
    return b"\n".join(found)


def places_with(word, **places):
    return {name for name, content in places.items() if any(spelling in content for spelling in spellings(word))}


def test_marker_in_every_personal_field_is_nowhere_after_erasure(api, processes, caplog):
    owner = api("owner")
    with as_operator():
        staff = identity.create_staff(username=MARKER, password=PASSWORD, roles=["moderator"])
    record(
        member("u1", MARKER),
        member("u2", BYSTANDER),
        thread("t1", MARKER, "u1"),
        post("p1", f"{MARKER} greets @{BYSTANDER}", "u1", idempotency_key="first-post"),
        post("p2", BYSTANDER, "u2"),
        order("o1", {"street": MARKER}, subject_id="u1"),
    )
    uploads.scanned(MARKER.encode(), f"{MARKER}.txt", "u1", "p1")
    report = {"target_type": "post", "target_id": "p2", "reporter_id": "u1", "reason": "spam", "details": MARKER}
    assert owner.post("reports/", report, key="report").status_code == 201
    deliver()
    worker = processes.start("worker")
    export = exports.request_export(user_id="u1")
    wait_for(lambda: Export.objects.get(id=export.id).status == "completed")

    planted = plant(MARKER, member_id="u1", staff_id=staff.id)
    for name, aggregate in planted.items():
        events = [event for event in reading.history(*aggregate) if event.stored.event_type == name]
        assert MARKER in str(events[-1].payload), name
    deliver(failing=True)
    assert places_with(MARKER, dump=dump(), files=files(), api=answers(owner)) == {"dump", "files", "api"}

    for hold in Hold.objects.filter(released_at=None):
        release(hold, MARKER)
    if registry.model_of(staff.aggregate_type).objects.get(id=staff.id).is_active:
        with as_operator():
            identity.deactivate_staff(staff_id=staff.id)
    approved("user", "u1", MARKER)
    approved("staff", staff.id, MARKER)
    # No beat runs here, and its rounds remove the files that were deleted before their erasure.
    wait_for(lambda: pick_up() or resend_due_jobs() or not deadlines.open_requests().exists(), 90)

    # What is left is the bystander's, or is declared to be nobody's, such as a rule's wording.
    nobodys = {
        kind.aggregate_type
        for kind in registry.event_types.values()
        if any(not mark.of for mark in kind.personal.values())
    }
    left = DataKey.objects.filter(erased_at=None).exclude(owner="u2")
    assert set(left.values_list("owner", "aggregate_type")) <= {("", name) for name in nobodys}
    erasure.destroy_keys(list(left.values_list("key_id", flat=True)), cause="test")

    def assert_gone():
        logs = (worker.log.read_text() + caplog.text).encode()
        places = {"api": answers(owner), "dump": dump(), "files": files(), "logs": logs}
        assert places_with(MARKER, **places) == set()
        assert places_with(BYSTANDER, **places) == {"api", "dump"}

    assert_gone()
    assert not drift()
    assert jobs.run_here("replay", **replay.params_for()).status == "completed"
    deliver(failing=True)
    assert_gone()
    assert verify()["ok"]
