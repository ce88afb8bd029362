import dataclasses
import io
import json
from contextlib import contextmanager

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import CommandError

from attachments.models import Attachment
from ledger import erasure, reading, registry, retention
from ledger.errors import Denied, FutureVersion, Invalid, InvalidTransition, UnknownEventType
from ledger.formats import canonical, limits
from ledger.identity import events as identity
from ledger.models import DataKey
from ledger.operations.bundles import importer, lines
from ledger.operations.bundles.importer import ImportConflict
from ledger.operations.bundles.sources import SKIPPED
from ledger.recorder import NewEvent, WorkflowEvent, record
from ledger.runtime import context
from moderation import events as moderation
from moderation.content.models import Post, Thread
from privacy.deletions.resumption import resume_deletions
from privacy.models import Deletion
from privacy.services import holds, policies
from privacy.tasks import apply_retention_policies
from tests.support import privacy, uploads
from tests.support.background import drift, run_jobs, verify
from tests.support.bundles import checked, exported, imported, key, resealed
from tests.support.database import count_events, start_afresh
from tests.support.facts import edit, import_bicycles, member, order, post, shared_data
from tests.support.operations import command, erase, sealed_events


def moved(*bundles):
    """Become another, empty installation. Gives the bundles, by default a readable one, and the source's key."""
    leaving = (*(bundles or [exported(readable=True)]), key())
    start_afresh()
    return leaving


def interrupted(bundle, source):
    """Import until the first events are committed."""

    @contextmanager
    def dying():
        if count_events():
            raise KeyboardInterrupt
        yield

    with pytest.raises(KeyboardInterrupt):
        importer.import_bundle(io.BytesIO(bundle), [source], source="old", writing=dying)


def history(aggregate_type="post", aggregate_id="p1"):
    return list(reading.history(aggregate_type, aggregate_id))


def bodies():
    return dict(Post.objects.values_list("id", "body"))


def test_import_keeps_content_and_correlation_and_records_provenance():
    payload = canonical.decode(
        b'{"$personal":{"a":"b"},"big":123456789012345678901234567890,"price":1.10,"z":"\\u0000"}'
    )
    record(
        post(correlation_id="c", causation_id="d", metadata={"ip": "192.0.2.1"}, occurred_at="2011-01-01T00:00:00Z"),
        order(payload=payload),
        order(payload={"address": "Somewhere"}, subject_id="u2"),
    )
    before = history() + history("order", "o1")
    assert imported(*moved())["added"] == 3
    after = history() + history("order", "o1")
    for old, new in zip(before, after, strict=True):
        kept = ("payload", "metadata", "actor_id", "subject_id", "occurred_at", "correlation_id", "aggregate_version")
        assert [new.document()[name] for name in kept] == [old.document()[name] for name in kept]
        assert new.document()["origin"] == {
            "source": "old",
            "source_event_id": old.stored.event_id,
            "source_hash": old.stored.audit_hash.hex(),
        }
        assert new.stored.event_id != old.stored.event_id
        assert new.stored.causation_id is None
    assert after[1].stored.payload == before[1].stored.payload
    assert sorted(DataKey.objects.values_list("owner", flat=True)) == ["u1", "u2"]
    assert verify()["ok"]


def test_second_import_adds_nothing_and_a_later_bundle_adds_what_is_new():
    record(post())
    first = exported(readable=True)
    record(edit())
    first, later, source = moved(first, exported(readable=True))
    imported(first, source)
    events = count_events()
    assert (imported(first, source)["repeated"], count_events()) == (1, events)
    counts = imported(later, source)
    assert (counts["added"], counts["repeated"], counts["skipped_by_family"]) == (1, 1, {"ledger": 1})
    assert imported(first, source)["added"] == 0
    assert bodies() == {"p1": "An edited body"}


@pytest.mark.parametrize("options", [{}, {"aggregates": [("post", "p1"), ("order", "o1")]}])
def test_erased_stays_erased_and_the_member_stays_closed(options):
    record(post(metadata={"ip": "192.0.2.1"}), order(payload={"address": "Somewhere"}, subject_id="u1"))
    erase("u1")
    bundle, source = moved(exported(readable=True, **options))
    imported(bundle, source)
    for _ in range(2):
        assert [(event.payload, sorted(event.erased)) for event in history() + history("order", "o1")] == [
            ({"author_user_id": "u1", "body": None, "thread_id": "t1"}, ["body", "metadata"]),
            (None, ["payload"]),
        ]
        with pytest.raises(Denied):
            record(edit())
        assert verify()["ok"]
        assert drift() == []
        # And again, through a further ledger.
        imported(*moved(), source="middle")


def test_erasure_since_the_last_import_comes_along_unless_it_is_held_here():
    record(post(), post("p2"), post("p3", author="u2"))
    first = exported(readable=True)
    erase("u1")
    first, later, source = moved(first, exported(readable=True))
    imported(first, source)
    hold = holds.place_hold(resource_type="post", resource_id="p2", reason="A court order")
    assert imported(later, source)["keys_held"] == 1
    assert bodies() == {"p1": None, "p2": "A body", "p3": "A body"}
    holds.release(hold_id=hold.id, reason="It ended")
    imported(later, source)
    imported(first, source)
    assert bodies() == {"p1": None, "p2": None, "p3": "A body"}
    assert erasure.is_member_erased("u1")
    assert verify()["ok"]


def test_text_written_after_a_purge_at_the_source_survives_that_purge_here():
    record(post())
    first = exported(readable=True)
    erasure.destroy_keys(list(DataKey.objects.values_list("key_id", flat=True)), cause="test")
    record(edit(body="Anew"))
    first, later, source = moved(first, exported(readable=True))
    for bundle in (first, later, later):
        imported(bundle, source)
    assert [event.payload["body"] for event in history()] == [None, "Anew"]


def test_import_does_not_bring_back_a_member_who_was_erased_here():
    record(post(), post("p2", author="u2"))
    attachment = uploads.scanned()
    bundle, source = moved()
    erase("u1")
    imported(bundle, source)
    assert bodies() == {"p1": None, "p2": "A body"}
    assert not default_storage.exists(attachment.object_key)
    assert verify()["ok"]


def test_older_bundle_does_not_bring_back_a_member_whom_a_later_one_erased():
    record(post(), post("p2"))
    older = exported(readable=True)
    erase("u1")
    older, later, source = moved(older, exported(readable=True, aggregates=[("post", "p1")]))
    imported(later, source)
    imported(older, source)
    assert bodies() == {"p1": None, "p2": None}
    assert verify()["ok"]


def test_hold_comes_along_with_the_data_that_it_keeps_of_a_closed_member():
    record(post())
    holds.place_hold(resource_type="post", resource_id="p1", reason="A court order")
    erasure.close_member("u1", cause="test")
    imported(*moved())
    assert erasure.is_member_erased("u1")
    assert bodies() == {"p1": "A body"}
    assert retention.is_held(Post.objects.get())


def test_decisions_come_along_and_start_nothing(api):
    record(member(), post())
    moderator = api("moderator")
    moderator.post("actions/", {"action": "hide", "target_type": "post", "target_id": "p1", "reason": "Spam"})
    moderator.post("suspensions/", {"user_id": "u1", "reason": "Spam"})
    counts = imported(*moved())
    run_jobs()
    assert Post.objects.get().hidden
    assert count_events() == counts["added"] + count_events("ledger.bundle_imported")
    with pytest.raises(Denied):
        record(post("p2"))


def test_sources_staff_are_never_mistaken_for_local_ones():
    record(WorkflowEvent("staff:same", identity.StaffCreated("theirs")))
    with context.acting(actor_id="staff:same"):
        record(WorkflowEvent("c1", moderation.CaseOpened("post", "p1", 1, "u1"), metadata={"ip": "192.0.2.1"}))
        record(WorkflowEvent("c1", moderation.CaseAssigned("staff:same", taken_from="staff:other")))
    bundle, source = moved()
    record(WorkflowEvent("staff:same", identity.StaffCreated("ours")))
    assert imported(bundle, source)["skipped_by_family"] == {"identity": 1}
    assigned, foreign = history("moderation.case", "c1")[1], "system:import:old:staff:same"
    assert (assigned.stored.actor_id, assigned.stored.recorded_by) == (foreign, "system:import")
    assert assigned.payload == {"assigned_moderator_user_id": foreign, "taken_from": "staff:other"}
    assert DataKey.objects.get(aggregate_id="c1").owner == foreign


@pytest.mark.parametrize("has_its_own", [False, True])
def test_sources_retention_policy_erases_nothing_here_and_conflicts_with_none(has_its_own):
    policies.draft(subject="deleted_posts", days=0)
    policies.activate(subject="deleted_posts")
    bundle, source = moved()
    record(post(body="Ours"), NewEvent("post.deleted", "post", "p1", {}))
    if has_its_own:
        policies.draft(subject="deleted_posts", days=30)
    assert imported(bundle, source)["skipped_by_family"] == {"retention policy": 2}
    apply_retention_policies()
    run_jobs()
    assert history()[0].payload["body"] == "Ours"


def test_skipped_events_share_no_aggregate_with_carried_ones():
    skipped, carried = (
        {kind.aggregate_type for kind in registry.event_types.values() if kind.name.startswith(SKIPPED) is wanted}
        for wanted in (True, False)
    )
    assert not skipped & carried


def test_conflict_is_named_before_anything_is_applied(monkeypatch):
    monkeypatch.setattr(limits, "BATCH_EVENTS", 2)
    for fact in (member(), order(), post("p2"), post()):
        record(fact)
    erase("u9")
    bundle, source = moved()
    record(post(body="Ours"))
    with pytest.raises(ImportConflict, match=r": post p1\.$"):
        imported(bundle, source)
    assert count_events() == 1


def test_change_on_both_sides_or_another_source_name_is_a_conflict():
    record(post())
    first = exported(readable=True)
    record(edit())
    first, later, source = moved(first, exported(readable=True))
    imported(first, source)
    with pytest.raises(ImportConflict):
        imported(first, source, source="another")
    record(edit(body="Ours"))
    assert imported(first, source)["added"] == 0
    with pytest.raises(ImportConflict, match="post p1"):
        imported(later, source)


def test_interrupted_import_resumes(monkeypatch, tmp_path):
    record(*(post(f"p{n}") for n in range(5)))
    bundle, source = moved()
    monkeypatch.setattr(limits, "BATCH_EVENTS", 2)
    (tmp_path / "b").write_bytes(bundle)

    interrupted(bundle, source)
    output = command("import_events", tmp_path / "b", "--source", "old", "--key", source)
    assert output.startswith("Imported 3 new events; 2 were already there.")


def test_approved_deletion_waits_for_the_hold_that_is_further_on_in_the_bundle(monkeypatch):
    record(post())
    privacy.approved("post", "p1")
    holds.place_hold(resource_type="post", resource_id="p1", reason="A court order")
    events = count_events()
    bundle, source = moved()
    monkeypatch.setattr(limits, "BATCH_EVENTS", events - 1)
    interrupted(bundle, source)
    for expected in ("approved", "held"):
        resume_deletions()
        run_jobs()
        assert (Deletion.objects.get().status, bodies()) == (expected, {"p1": "A body"})
        imported(bundle, source)


def test_nothing_is_applied_from_a_bundle_that_does_not_verify_or_cannot_be_read(tmp_path):
    record(order(), post())
    bundle, encrypted, source = moved(exported(readable=True), exported())
    for content, arguments, message in [
        (bundle[:-2], ("--key", source), "does not verify"),
        (bundle, ("--key", key()), "bad_signature"),
        (bundle, (), "--key"),
        (encrypted, ("--key", source), "--readable"),
    ]:
        (tmp_path / "b").write_bytes(content)
        with pytest.raises(CommandError, match=message):
            command("import_events", tmp_path / "b", *arguments)
    assert count_events() == 0


def test_event_from_a_newer_release_stops_the_import_before_it_starts(monkeypatch):
    with monkeypatch.context() as patch:
        newer = dataclasses.replace(registry.event_types["post.created"], version=2)
        patch.setitem(registry.event_types, "post.created", newer)
        record(order(), post())
    with pytest.raises(FutureVersion, match="position 1"):
        imported(*moved())
    assert count_events() == 0


def test_sources_own_type_cannot_land_on_an_aggregate_that_is_registered_here(monkeypatch):
    record(order())
    bundle, source = moved()
    monkeypatch.setitem(registry.aggregate_types, "order", registry.aggregate_types["post"])
    with pytest.raises(UnknownEventType):
        imported(bundle, source)


def test_files_come_along_and_leave_again_when_the_source_erases_them():
    content = uploads.picture()
    keys = uploads.scanned(content).stored_files()
    first = exported(readable=True)
    erase("u1")
    run_jobs()
    first, later, source = moved(first, exported(readable=True))
    assert imported(first, source)["files"] == checked(first, source)["files"] == 2
    with default_storage.open(Attachment.objects.get(status="available").object_key) as file:
        assert file.read() == content
    for bundle in (later, first):
        imported(bundle, source)
        assert (Attachment.objects.get().status, Attachment.objects.get().file_name) == ("deleted", None)
        assert not any(map(default_storage.exists, keys))


def test_file_must_be_the_one_that_the_events_name_and_replaces_nothing():
    object_key = uploads.pending().object_key
    bundle = exported(readable=True)
    swapped = resealed(bundle, lambda rows: rows.append(lines.Chunk(b"more")))
    renamed = resealed(bundle, lambda rows: setattr(rows[-2], "key", "../keys/master.key"))
    bundle, swapped, renamed, source = moved(bundle, swapped, renamed)
    for dishonest, message in ((swapped, "not the one"), (renamed, "lacks a file")):
        with pytest.raises(Invalid, match=message):
            imported(dishonest, source)
    default_storage.save(object_key, ContentFile(b"ours"))
    with pytest.raises(InvalidTransition, match="another file"):
        imported(bundle, source)
    assert count_events() == 0
    # As an import that was killed leaves it.
    default_storage.delete(object_key)
    default_storage.save(object_key, ContentFile(uploads.picture()[:99]))
    imported(bundle, source)
    assert default_storage.size(object_key) == len(uploads.picture())


def test_real_community_moves_whole():
    import_bicycles()
    erase("u-1")
    before = bodies()
    source_events = [event for event in sealed_events() if not event.event_type.startswith(SKIPPED)]
    bundle, source = moved()
    assert imported(bundle, source)["added"] == len(source_events) == 8021  # With the notice of the erasure.
    assert bodies() == before
    assert Thread.objects.count() == len(json.loads(shared_data("bicycles-meta/expected.json").read_text())["threads"])
    assert verify()["ok"]
