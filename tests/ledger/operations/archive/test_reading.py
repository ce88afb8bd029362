import random
import re
from collections import Counter

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from ledger.errors import IdempotencyConflict, VersionConflict
from ledger.keys import keyring
from ledger.log import relay, tree
from ledger.operations.archive import files, parquet, reader
from ledger.operations.archive.models import Segment
from ledger.recorder import record
from ledger.runtime import conf
from moderation.content.models import Post
from tests.support import facts
from tests.support.accounts import refusal
from tests.support.background import drift, verify
from tests.support.database import sql, tamper
from tests.support.operations import archive_all, command, erase, sealed_events

pytestmark = pytest.mark.usefixtures("small_segments")


def community():
    """Post p0 is created in the first segment, and edited in the third."""
    posts = [
        facts.post(f"p{number}", f"Body {number}", f"u{number % 2}", idempotency_key=f"k{number}")
        for number in range(24)
    ]
    receipts = record(*posts, facts.edit("p0"))
    relay.seal()
    return receipts


@pytest.fixture
def groups_read(monkeypatch):
    read, group = [], parquet.Reader.group
    monkeypatch.setattr(parquet.Reader, "group", lambda self, number: read.append(number) or group(self, number))
    return read


def test_rest_answers_as_before(api):
    first = community()[0]
    client = api("auditor")
    paths = ["history/post/p0/", "entities/post/p0/?version=1", f"events/{first.event_id}/", "events/?after=5&limit=12"]
    before = [client.get(path).json() for path in paths]
    archive_all()
    assert [client.get(path).json() for path in paths] == before
    assert client.get(f"events/{first.event_id}/proof/").json()["position"] == 0


def test_retries_conflicts_and_later_writes_behave_as_before():
    first = community()[0]
    archive_all()
    assert record(facts.post("p0", "Body 0", "u0", idempotency_key="k0")) == [first]
    with pytest.raises(IdempotencyConflict):
        record(facts.post("p0", "Another body", "u0", idempotency_key="k0"))
    with pytest.raises(VersionConflict):
        record(facts.edit("p0", expected_version=1))
    tamper(f"DELETE FROM {Post._meta.db_table}")
    assert record(facts.edit("p0", "Third", expected_version=2))[0].aggregate_version == 3
    command("replay")
    assert (Post.objects.count(), Post.objects.get(id="p0").body) == (24, "Third")
    assert verify()["ok"]


def test_erasure_reaches_archived_events_without_rewriting_a_file(api):
    community()
    archive_all()
    erase("u0")
    history = api("auditor").get("history/post/p0/").json()["results"]
    assert [(event["payload"]["body"], event["erased"]) for event in history] == [(None, ["body"])] * 2
    assert Post.objects.get(id="p1").body == "Body 1"
    archive_all()
    assert verify()["ok"]


def test_a_history_opens_only_the_segments_that_hold_it(api, monkeypatch):
    community()
    archive_all()
    seen, opened = [], files.opened
    monkeypatch.setattr(files, "opened", lambda segment: seen.append(segment.first_position) or opened(segment))
    assert len(api("auditor").get("history/post/p0/").json()["results"]) == 2
    assert seen == [0, 20]


def test_a_replay_reads_each_row_group_once_with_a_cache_far_smaller_than_the_archive(monkeypatch, groups_read):
    monkeypatch.setattr("ledger.operations.archive.services.SEGMENT_EVENTS", 200)
    monkeypatch.setattr("ledger.integrity.replay.BATCH_AGGREGATES", 5)
    monkeypatch.setattr(reader, "CACHE_BYTES", 40_000)
    rng = random.Random(1)
    record(*(facts.post(f"p{n}") for n in range(200)), *(facts.edit(f"p{rng.randrange(200)}") for _ in range(600)))
    archive_all()
    each_once = Counter(groups_read)
    groups_read.clear()
    assert drift() == []
    assert Counter(groups_read) == each_once


def flip_a_byte(data):
    return data[:100] + bytes([data[100] ^ 1]) + data[101:]


@pytest.mark.parametrize("where", ["folder", "s3"])
@pytest.mark.parametrize(
    ("change", "kind"),
    [(None, "missing_segment"), (flip_a_byte, "altered_segment"), (lambda data: b"", "altered_segment")],
)
def test_a_missing_or_altered_segment_is_named_and_never_shortens_a_history(api, request, where, change, kind):
    if where == "s3":
        request.getfixturevalue("s3")
    community()
    archive_all()
    client, segment = api("auditor"), Segment.objects.get(first_position=20)
    whole = client.get("history/post/p0/").json()
    with default_storage.open(segment.name) as file:
        data = file.read()
    default_storage.delete(segment.name)
    if change:
        default_storage.save(segment.name, ContentFile(change(data)))
    response = client.get("history/post/p0/")
    assert refusal(response)[:2] == (500, "damaged")
    assert segment.name in response.text
    assert client.get("history/post/p1/").status_code == 200
    damage = verify()["damage"]
    assert (damage["kind"], damage["position"]) == (kind, 20)
    assert segment.name in damage["message"]
    default_storage.delete(segment.name)
    default_storage.save(segment.name, ContentFile(data))
    assert client.get("history/post/p0/").json() == whole
    assert verify()["ok"]


def test_a_forged_segment_with_a_matching_digest_is_caught_by_the_tree(api):
    community()
    events = sealed_events(10)
    archive_all()
    events[0].actor_id = "somebody else"
    segment = Segment.objects.first()
    with (conf.home() / "files" / segment.name).open("w+b") as file:
        parquet.write(events, file)
        tamper("UPDATE ledger_segments SET sha256 = %s WHERE first_position = 0", [files.digest_of(file)])
    assert "does not hold what was sealed" in api("auditor").get("history/post/p0/").text
    damage = verify()["damage"]
    assert (damage["kind"], damage["position"]) == ("altered_segment", 0)


def test_the_event_browser_finds_archived_events(admin_as):
    (cause,) = record(facts.order("cause"))
    record(*(facts.order("o1", actor_id="u9", correlation_id="c1", causation_id=cause.event_id) for _ in range(70)))
    record(facts.post("p1", author="u9"))
    relay.seal()
    auditor, operator = admin_as("auditor"), admin_as("operator")

    def listed(client, path):
        return re.findall(r"/admin/events/([0-9a-f-]{36})/", client.get(f"/admin/events/{path}").text)

    paths = ["?q=u9", "?q=c1", "?q=o1", "?q=u9&event_type=post.created", "?aggregate_type=order", f"{cause.event_id}/"]
    paths.append(f"?q=c1&older_than={listed(auditor, '?q=c1')[-1]}")
    before = [listed(auditor, path) for path in paths]
    archive_all()
    assert all(before)
    assert not sql("SELECT 1 FROM ledger_events WHERE actor_id = 'u9'")
    assert [listed(auditor, path) for path in paths] == before
    assert listed(operator, "?q=u9") == listed(operator, "?q=o1") == []


def test_a_member_whose_only_acts_are_archived_is_still_known(api):
    record(facts.order(actor_id="u9"))
    archive_all()
    statuses = [api("platform").post("privacy/exports/", {"user_id": name}).status_code for name in ("u9", "u8")]
    assert statuses == [202, 404]


def test_a_bundle_of_archived_events_verifies_and_grows_from_a_checkpoint_by_a_retired_key(tmp_path):
    community()
    (saved := tmp_path / "checkpoint").write_text(tree.latest_checkpoint().note)
    archive_all()
    command("keys", "rotate", "signing")
    command("export_events", bundle := tmp_path / "bundle")
    command("verify", "--bundle", bundle, "--key", keyring.signer().verifier, "--checkpoint", saved)
    assert bundle.read_text().count('"post.created"') == 24
