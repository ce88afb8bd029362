import runpy
from copy import copy
from typing import Annotated, Literal

import msgspec
import pytest
from django.core import checks
from django.core.management import CommandError

from ledger import reading, registry
from ledger.errors import FutureVersion
from ledger.formats import canonical
from ledger.jobs import services as jobs
from ledger.log import relay
from ledger.operations.catalog import frozen
from ledger.payloads import Id, Payload, Personal
from ledger.recorder import record
from ledger.schema import upcaster
from ledger.state import projection
from ledger.store import heads
from moderation.content import events
from moderation.content.models import Post
from tests.support.accounts import refusal
from tests.support.background import drift
from tests.support.bundles import exported, imported, key
from tests.support.database import sql, start_afresh
from tests.support.docs import write_examples
from tests.support.facts import edit, fact, import_bicycles, post
from tests.support.operations import command, erase
from tests.support.processes import ROOT

Text = Annotated[str | None, Personal("author_id")]
FIRST = [("author_id", Id), ("text", Text), ("mood", Literal["calm"], "calm")]


@pytest.fixture
def release(monkeypatch):
    """Registers a type anew, as another release would have it."""
    for name in ("event_types", "by_payload", "_open_families"):
        monkeypatch.setattr(registry, name, copy(getattr(registry, name)))

    def define(fields, version=1, name="memo.written"):
        payload = msgspec.defstruct("Memo", fields, bases=(Payload,)) if isinstance(fields, list) else fields
        registry.event_types.pop(name, None)
        on = name.partition(".")[0]
        return registry.event(name, on=on, says="wrote", first=None, platform=True, version=version)(payload)

    return define


def memos():
    return [event.document() for memo_id in "ab" for event in reading.history("memo", memo_id)]


def test_old_events_read_as_the_current_version_erased_or_not(release, tmp_path):
    release(FIRST[:2])
    record(*(fact("memo.written", name, {"author_id": name, "text": "one\ntwo"}) for name in "ab"))
    erase("b")
    stored = sql("SELECT payload FROM ledger_events ORDER BY event_id")
    bundle, source = exported(readable=True), key()
    del registry.event_types["memo.written"]
    write_examples("guides/schema-versions.md", tmp_path)
    runpy.run_path(str(tmp_path / "memos.py"))
    expected = [(2, ["one", "two"], []), (2, None, ["lines"])]
    assert [(memo["schema_version"], memo["payload"]["lines"], memo["erased"]) for memo in memos()] == expected
    assert sql("SELECT payload FROM ledger_events ORDER BY event_id")[:-1] == stored
    start_afresh()
    imported(bundle, source)
    assert [(memo["schema_version"], memo["payload"]["lines"], memo["erased"]) for memo in memos()] == expected
    assert not sql("SELECT 1 FROM ledger_events WHERE position('two' IN payload) > 0 AND aggregate_type = 'memo'")


def test_upcasters_run_one_step_at_a_time_also_for_an_old_caller(release):
    payload = release([("steps", list[int])], version=3)
    for step in (2, 1):
        upcaster(payload, from_version=step)(lambda fields, step=step: {"steps": [*fields["steps"], step]})
    record(*(fact("memo.written", "a", {"steps": []}, schema_version=version) for version in (1, 2, 3, 0)))
    assert [memo["payload"]["steps"] for memo in memos()] == [[1, 2], [2], [], []]


def test_unknown_stored_field_is_passed_over(release):
    release([("body", str), ("later", int, 0)], name="post.updated")
    record(post(), edit())
    release(events.PostUpdated, name="post.updated")
    head = heads.of("post", "p1")
    assert projection.fold([head])[head.stream].body == "An edited body"


@pytest.mark.parametrize("name", ["post.updated", "post.pinned"])
def test_newer_version_is_an_error_everywhere(release, api, name):
    release([("body", str)], version=2, name=name)
    record(post(), fact(name, "p1", {"body": "New"}))
    relay.seal()
    registry.event_types.pop(name)
    release(events.PostUpdated, name="post.updated")
    for path in ("history/post/p1/", "events/", "entities/post/p1/?version=2"):
        assert refusal(api("auditor").get(path))[:2] == (400, "future_version")
    assert jobs.run_here("replay").status == "failed"
    with pytest.raises(FutureVersion):
        record(edit(schema_version=2))


def test_real_community_replays_through_an_upcaster(release):
    import_bicycles()
    upcaster(release(events.PostCreated, version=2, name="post.created"), from_version=1)(
        lambda fields: fields | {"thread_id": f"t{fields['thread_id']}"}
    )
    assert {item["field"] for item in drift()} == {"thread_id"}
    command("replay", "post")
    assert Post.objects.filter(thread_id__startswith="t").count() == 3872


def test_system_check_fails_on_a_gap_a_stray_upcaster_or_a_field_that_cannot_be_erased(release):
    payload = release([("text", Annotated[str, Personal()])], version=3)
    for step in (1, 3):
        upcaster(payload, from_version=step)(dict)
    found = [error for error in checks.run_checks() if error.id.startswith("ledger.")]
    assert [error.id for error in found] == ["ledger.E001", "ledger.E002", "ledger.E003"]
    assert "from version 2" in found[0].msg


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ([FIRST[0], ("body", Text), FIRST[2]], "text was removed or renamed"),
        ([("rank", int), *FIRST], "rank is newly required"),
        ([*FIRST[:2], ("mood", Literal["calm"])], "mood is newly required"),
        ([("author_id", int), *FIRST[1:]], "author_id has another type"),
        ([FIRST[0], ("text", str | None), FIRST[2]], "whose text is has changed"),
        ([*FIRST[:2], ("mood", Literal["calm", "cross"], "cross")], "mood has another default"),
    ],
)
def test_unsafe_change_needs_a_new_version(release, tmp_path, fields, problem):
    registry.event_types.clear()
    release(FIRST)
    (fixture,) = frozen.freeze(tmp_path)
    content = fixture.read_bytes()
    release(fields)
    with pytest.raises(CommandError, match=problem):
        command("freeze_events", tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == {fixture: content}


def test_safe_change_gets_a_further_fixture_and_is_guarded_from_then_on(release, tmp_path):
    registry.event_types.clear()
    release(FIRST)
    frozen.freeze(tmp_path)
    release([*FIRST[:2], ("mood", Literal["calm", "cross"], "calm"), ("tags", list[str], [])])
    with pytest.raises(CommandError, match="no fixture"):
        command("freeze_events", tmp_path, "--check")
    (added,) = frozen.freeze(tmp_path)
    assert canonical.decode(canonical.decode(added.read_bytes())["payload"])["tags"]
    assert (frozen.freeze(tmp_path), frozen.problems(tmp_path)) == ([], [])
    release(FIRST)
    assert any("tags was removed" in problem for problem in frozen.problems(tmp_path))
    registry.event_types.clear()
    assert "no longer registered" in frozen.problems(tmp_path)[0]


def test_upcaster_that_forgets_erasure_fails_the_fixtures(release, tmp_path):
    registry.event_types.clear()
    release(FIRST)
    frozen.freeze(tmp_path)
    upcaster(release(FIRST, version=2), from_version=1)(lambda fields: fields | {"text": fields["text"].strip()})
    assert "does not decode with text erased" in frozen.problems(tmp_path)[0]


def test_every_event_type_is_frozen_and_still_decodes():
    assert frozen.problems(ROOT / "tests/frozen_events") == [], "see docs/guides/schema-versions.md"


def test_event_reference_is_up_to_date():
    assert (ROOT / "docs/reference/events.md").read_text() == command("describe_events"), (
        "see docs/guides/schema-versions.md"
    )


def test_catalog_shows_fields_and_releases_and_counts_only_to_readers(admin_as):
    record(post(), fact("order.<b>", "o1"))
    relay.seal()
    auditor, operator = admin_as("auditor"), admin_as("operator")
    assert "order.&lt;b&gt;" in auditor.get("/admin/catalog/").text
    assert "order.&lt;b&gt;" not in operator.get("/admin/catalog/").text
    pages = [client.get("/admin/catalog/post.created/").text for client in (auditor, operator)]
    assert [("author_user_id" in page, "Releases that wrote it" in page) for page in pages] == [
        (True, True),
        (True, False),
    ]
    assert auditor.get("/admin/catalog/nothing/").status_code == 404
