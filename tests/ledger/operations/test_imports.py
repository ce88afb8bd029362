import io
import json
import subprocess

import pytest

from ledger import reading
from ledger.erasure import close_member, destroy_keys
from ledger.formats import limits
from ledger.models import DataKey
from ledger.operations.imports import BadLine, Tally, import_lines
from moderation.content.models import Post
from tests.support.background import verify, wait_for
from tests.support.database import count_events, sql
from tests.support.processes import MANAGE, run


def line(event_type, aggregate_id, payload=None, **envelope):
    fields = {"event_type": event_type, "aggregate_type": event_type.partition(".")[0], "aggregate_id": aggregate_id}
    return json.dumps(fields | {"payload": payload or {}} | envelope)


CREATED = line("post.created", "p1", {"thread_id": "t1", "author_user_id": "u1", "body": "First"})
PING = line("order.pinged", "o1")


def edited(body, **envelope):
    return line("post.updated", "p1", {"body": body}, **envelope)


def imported(*lines, raw=None, **options):
    tally = Tally()
    import_lines(io.BytesIO(raw or "\n".join(lines).encode()), tally, **options)
    return tally.added, tally.repeated


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(limits, "BATCH_EVENTS", 3)


def test_identical_lines_without_keys_are_each_added_exactly_once():
    lines = [CREATED, PING, edited("A"), PING, edited("B"), edited("A"), PING]
    assert imported(*lines) == (7, 0)
    assert imported(*lines, path="a copy") == (0, 7)
    assert imported(*lines, PING) == (1, 7)


def test_bom_crlf_and_blank_lines_make_no_difference():
    assert imported(raw=f"\ufeff\r\n{CREATED}\r\n \r\n{PING}\r\n\r\n".encode()) == (2, 0)
    assert imported(CREATED, PING) == (0, 2)
    assert imported(raw=f"\ufeff{CREATED}\n".encode()) == (0, 1)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("{not json", "not valid JSON"),
        ("5", "must be a JSON object"),
        ("[", "must be JSON Lines"),
        (f"{PING}\r{PING}", "ending in LF or CRLF"),
        (line("order.x", "o", occurred_at="2020-01-01T10:00:00"), "occurred_at: A time with no zone is ambiguous"),
        (line("order.x", "o", actorid="u1"), "actorid: Is not a known field"),
        (line("post.deleted", "p9"), "has not been created"),
        (line("ledger.denied", "x"), "reserved_event_type"),
        (CREATED, "already exists"),
    ],
)
def test_import_stops_at_the_first_bad_line_and_goes_on_after_a_fix(bad, cause):
    with pytest.raises(BadLine, match=f"line 6: .*{cause}"):
        imported(CREATED, PING, "", PING, PING, bad, "also bad")
    assert count_events() == 4
    assert imported(CREATED, PING, PING, PING, edited("Fixed"), PING) == (2, 4)


def test_fix_may_add_a_line_at_the_top():
    with pytest.raises(BadLine):
        imported(PING, edited("A"), path="events.jsonl")
    assert imported(CREATED, PING, edited("A"), path="events.jsonl") == (2, 1)


def test_timeless_line_in_another_file_is_another_event():
    deleted = line("post.deleted", "p1")
    imported(CREATED, deleted, line("post.undeleted", "p1"), path="daily.jsonl")
    assert imported(PING, deleted, path="daily.jsonl") == (2, 0)
    assert Post.objects.get().deleted


@pytest.mark.parametrize("envelope", [{}, {"occurred_at": "2020-01-01T10:00:00Z"}])
def test_file_whose_first_line_differs_only_in_its_text_is_another_file(envelope):
    imported(CREATED)
    deleted = line("post.deleted", "p1")
    files = [[edited("A", **envelope), deleted, line("post.undeleted", "p1")], [edited("B", **envelope), deleted]]
    assert [imported(*lines) for lines in files * 2] == [(3, 0), (2, 0), (0, 3), (0, 2)]
    assert Post.objects.get().deleted


def test_lines_that_differ_only_in_their_text_are_different_events():
    imported(CREATED)
    files = [[edited("A"), edited("B")], [edited("C"), edited("D")]]
    assert [imported(*lines) for lines in files * 2] == [(2, 0), (2, 0), (0, 2), (0, 2)]
    assert [event.payload["body"] for event in reading.history("post", "p1")] == ["First", "A", "B", "C", "D"]


def test_source_is_kept_and_tells_equal_lines_apart():
    assert [imported(PING, source=source) for source in ("one", "two", "one")] == [(1, 0), (1, 0), (0, 1)]
    assert [event.document()["origin"] for event in reading.history("order", "o1")] == [
        {"source": "one"},
        {"source": "two"},
    ]


def test_repeated_import_brings_nothing_erased_back():
    imported(CREATED, edited("A"))
    close_member("u1", cause="test")
    destroy_keys(list(DataKey.objects.values_list("key_id", flat=True)), cause="test")
    assert imported(CREATED, edited("A")) == imported(CREATED, edited("A guess")) == (0, 2)
    assert Post.objects.get().body is None


def test_command_killed_in_mid_file_adds_the_rest_when_run_again():
    lines = [line("order.pinged", n % 7) for n in range(2500)]
    with subprocess.Popen([*MANAGE, "import_events", "-"], stdin=subprocess.PIPE, text=True) as process:
        process.stdin.write("\n".join(lines[:1500]) + "\n")
        process.stdin.flush()
        wait_for(lambda: count_events() == 1000)
        process.kill()
    done = run("import_events", "-", stdin="\n".join(lines))
    assert (done.returncode, done.stdout) == (0, "Imported 1500 new events; 1000 were already there.\n")
    assert (sql("SELECT count(*) FROM ledger_log"), verify()["ok"]) == ([(2500,)], True)


def test_command_reports_a_bad_line_or_a_missing_file_in_one_line(tmp_path):
    (tmp_path / "bad.jsonl").write_text(f"{PING}\n{{")
    for name, cause in (("bad.jsonl", "line 2"), ("absent.jsonl", "No such file")):
        done = run("import_events", tmp_path / name)
        assert (done.returncode, len(done.stderr.splitlines()), cause in done.stderr) == (1, 1, True)
