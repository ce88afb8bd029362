from itertools import count

import pytest
from django.core.files.storage import default_storage

from ledger.formats import merkle
from ledger.integrity.verification import leftovers, rounds
from ledger.jobs.models import Job
from ledger.log import relay
from ledger.operations.archive.models import Segment
from ledger.recorder import record
from ledger.runtime import conf
from tests.ledger.operations.backup.disasters import lose_everything, restore
from tests.support.background import verify
from tests.support.database import count_events, rows_read, sql, tamper
from tests.support.facts import order
from tests.support.operations import archive_all, back_up, command

ids = count()


def day(events):
    record(*(order(f"o{next(ids)}") for _ in range(events)))
    relay.seal()


def night():
    day(1)
    Job.objects.all().delete()
    return verify(nightly=True)


@pytest.fixture
def nights(monkeypatch):
    """16 archived events and 25 others, one night into a round. Gives the length that it states for a round."""
    monkeypatch.setattr(rounds, "OLD_AT_LEAST", 12)
    monkeypatch.setattr(rounds, "OLD_FOR_EACH_NEW", 2)
    monkeypatch.setattr("ledger.operations.archive.services.SEGMENT_EVENTS", 8)
    day(16)
    archive_all()
    day(40 - sql("SELECT count(*) FROM ledger_log")[0][0])
    assert verify(nightly=True) == {"ok": True, "events": 40, "size": 40}
    first = night()
    assert (first["events"], first["share"]) == (13, {"new": 1, "old": 12, "all_old": 40, "round_nights": 4})
    return first["share"]["round_nights"]


def found_within(nights):
    return next(result["damage"] for result in (night() for _ in range(nights)) if not result["ok"])


def at(position):
    return f"(SELECT event_id FROM ledger_log WHERE position = {position})"


@pytest.mark.parametrize(
    ("statement", "kind"),
    [
        (f"UPDATE ledger_events SET actor_id = 'x' WHERE event_id = {at(24)}", "altered"),
        (f"DELETE FROM ledger_events WHERE event_id = {at(39)}", "deleted"),
        (f"UPDATE ledger_events SET actor_id = 'x' WHERE event_id = {at(40)}", "altered"),
        ("UPDATE ledger_log SET kind = -1 WHERE position = 11", "altered"),
        ("DELETE FROM ledger_log WHERE position = 11", "deleted"),
        ("UPDATE ledger_heads SET audit_hash = 'x' WHERE stream = (SELECT min(stream) FROM ledger_heads)", "rewritten"),
        ("DELETE FROM ledger_heads WHERE stream = (SELECT max(stream) FROM ledger_heads)", "deleted"),
    ],
)
def test_tampering_with_old_history_is_found_within_the_stated_round(nights, statement, kind):
    tamper(statement)
    assert found_within(nights)["kind"] == kind


def test_archive_segment_that_is_spoilt_just_after_its_turn_is_found_within_a_round(nights):
    with default_storage.open(Segment.objects.first().name, "ab") as file:
        file.write(b"x")
    assert found_within(nights)["kind"] == "altered_segment"


def test_each_round_leaves_no_gap_while_the_log_grows(nights):
    scopes = []
    while not scopes or scopes[-1].place["position"]:
        night()
        scopes.append(rounds.scope(Job.objects.get()))
    for spans, end in (
        ([scope.positions[0] for scope in scopes], scopes[-1].share["all_old"]),
        ([scope.heads for scope in scopes], 1),
        ([*(scope.event_ids[0] for scope in scopes), scopes[-1].event_ids[1]], None),
    ):
        assert [stop for _, stop in spans] == [*(start for start, _ in spans[1:]), end]


def test_share_is_held_to_a_signature_though_no_checkpoint_falls_within_it(nights):
    tamper("DELETE FROM ledger_checkpoints WHERE size < 41")
    for path in conf.home().glob("checkpoints/*/history.jsonl"):
        path.unlink()
    # The second night's share ends at 24. Only a hash that it starts from is wrong, and its own all follow from that.
    frontier = merkle.Frontier()
    for position, digest in sql("SELECT position, audit_hash FROM ledger_log WHERE position < 24 ORDER BY 1"):
        nodes = frontier.append(digest if position else b"forged")
        tamper("UPDATE ledger_log SET nodes = %s WHERE position = %s", [nodes, position])
    assert found_within(1)["kind"] == "rewritten"


def test_damage_keeps_the_alarm_on_until_everything_passes(nights):
    tamper("UPDATE ledger_log SET kind = -kind WHERE position = 3")
    assert not verify()["ok"]
    assert [night()["ok"], night()["ok"]] == [False, False]
    tamper("UPDATE ledger_log SET kind = -kind WHERE position = 3")
    assert [(result["ok"], "share" in result) for result in (night(), night())] == [(True, False), (True, True)]


def test_pages_say_how_much_was_checked_and_how_long_a_round_takes(nights, admin_as):
    client = admin_as("operator")
    for path in ("/admin/", f"/admin/jobs/job/{Job.objects.get().id}/change/"):
        text = " ".join(client.get(path).text.split())
        assert "1 new event, and 12 of the 40 older ones" in text
        assert "a full round takes about 4 nights" in text
        assert "Intact" not in text


def test_a_night_reads_in_proportion_to_its_share(monkeypatch):
    monkeypatch.setattr(rounds, "OLD_AT_LEAST", 100)
    for _ in range(3):
        day(1000)
    sql("ANALYZE ledger_events, ledger_log, ledger_heads")
    read = [rows_read()]
    for _ in range(2):
        assert night()["ok"]
        read.append(rows_read())
    assert read[2] - read[1] < (read[1] - read[0]) / 3


def test_the_first_night_of_a_restored_copy_checks_everything(nights, tmp_path):
    back_up(tmp_path / "backup")
    lose_everything()
    restore(tmp_path / "backup")
    assert [(result["ok"], "share" in result) for result in (night(), night())] == [(True, False), (True, True)]


def test_no_step_reads_the_whole_archives_ids_in_search_of_unsealed_events(monkeypatch):
    monkeypatch.setattr(leftovers, "BATCH", 10)
    day(20)
    command("fork", "create", "trial")
    record(order("kept", fork_id="trial"))
    day(40)
    archive_all()
    day(15)
    pages = list(leftovers.plan_unsealed(Job(cursor={"scope": rounds.whole(0)._asdict()})))

    def in_each_page(table):
        counting = f"SELECT count(*) FROM {table} WHERE event_id >= %(first)s AND (event_id < %(end)s) IS NOT false"
        return [sql(counting, page)[0][0] for page in pages]

    assert max(in_each_page("ledger_log")) == 10
    assert (len(pages), sum(in_each_page("ledger_events"))) == (3, count_events())
