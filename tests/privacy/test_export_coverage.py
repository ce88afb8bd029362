"""What erasure counts as a member's, their export holds or names as withheld."""

from unittest import mock

import pytest

from attachments import services as attachments
from ledger import member_export, reading, registry
from ledger.formats.ids import new_id
from ledger.identity.events import STAFF
from ledger.models import DataKey
from ledger.recorder import WorkflowEvent, record
from moderation import events
from moderation.content.events import ThreadLocked
from tests.privacy import planting
from tests.support import uploads
from tests.support.accounts import staff_with
from tests.support.facts import fact, member
from tests.support.moderating import Desk, done, made
from tests.support.privacy import contents, erased, exported, hold, requested

pytestmark = pytest.mark.usefixtures("community")


def withheld(files):
    return {row["name"]: row["records"] for row in files["data/withheld.json"]}


def test_every_personal_field_in_the_registry_is_exported_or_named_as_withheld():
    planted = planting.plant("marker", member_id="u1", staff_id=staff_with("moderator").id)
    # Only the sections that need no app: planted rows cite no real rule, and have no file.
    derived = {name: member_export.sections[name] for name in ("history", "metadata", "withheld")}
    with mock.patch.dict(member_export.sections, derived, clear=True):
        files = contents(exported())
    given = {(row["event_type"], row["aggregate_id"]): row["payload"] for row in files["data/history.json"]}
    named = {kind for name in withheld(files) for kind in member_export.withheld[name].event_types}
    checked = set()
    for name, (aggregate_type, aggregate_id) in planted.items():
        marks = registry.event_types[name].personal
        # A dossier's text is the officers', and text with no owner, such as a rule's, is nobody's.
        theirs = [field for field, mark in marks.items() if mark.of not in (None, "dossier")]
        if theirs and aggregate_type != STAFF:
            *_, event = (one for one in reading.history(aggregate_type, aggregate_id) if one.stored.event_type == name)
            found = given.get((name, aggregate_id), {})
            expected = [None if name in named else event.payload.get(field) for field in theirs]
            assert [found.get(field) for field in theirs] == expected, name
            checked.add(name)
    assert checked > {"moderation.note_added", "moderation.reporter_muted", "user.suspension_revoked", "post.hidden"}
    keyed = set(DataKey.objects.filter(owner="u1").values_list("aggregate_type", "aggregate_id"))
    rows = [row for name in ("history", "metadata") for row in files[f"data/{name}.json"]]
    assert keyed - {(row["aggregate_type"], row["aggregate_id"]) for row in rows} == {("order", "o1")}
    assert "privacy_reasons" in withheld(files)


def test_export_has_deletions_moves_liftings_and_mutes_and_counts_the_notes():
    desk = Desk()
    record(fact("post.deleted", "p3", actor_id="u1"), fact("post.deleted", "p2", actor_id="u2"))
    record(fact("thread.moved", "t1", {"category_id": "off-topic"}, actor_id="u2"))
    report = desk.report("the-reporter", details="I live next door")
    made(desk.ann.post(f"cases/{report['case_id']}/notes/", {"text": "A known troll"}))
    done(desk.reverse(desk.act()))
    done(desk.ann.post(f"suspensions/{desk.suspend()['id']}/revoke/", {"reason": "Served long enough"}))
    record(WorkflowEvent("u1", events.ReporterMuted("u1", "Too many reports")))
    record(WorkflowEvent("u1", events.ReporterUnmuted("u1")))
    files = contents(exported())
    page = files["index.html"].decode()
    for words in ("off-topic", "A mistake", "Served long enough", "Too many reports", "Unmuted", "internal notes"):
        assert words in page
    assert (page.count("Deleted the post"), withheld(files)["notes"]) == (1, 1)
    secrets = ("the-reporter", "next door", "troll", "'u2'", report["case_id"], desk.ann.token.id)
    assert not [word for word in secrets if word in str(files)]
    assert "notes" not in withheld(contents(exported("u2")))


def test_export_gives_no_hold_away():
    attachment = uploads.scanned()
    attachments.delete(attachment_id=attachment.id)
    hold("attachment", attachment.id)
    before = contents(exported())
    opened = registry.event_types["attachment.opened_under_hold"].payload
    record(WorkflowEvent(attachment.id, opened(attachment.id, "content")))
    assert contents(exported())["data/history.json"] == before["data/history.json"]
    assert "A court asked" not in str(before)


@pytest.mark.parametrize(("reported", "is_given"), [("p2", False), ("p1", True)])
def test_starter_is_not_given_the_accusation_behind_a_lock_for_anothers_reply(reported, is_given):
    case_id, action_id, reason = Desk().report("u3", reported)["case_id"], new_id(), "The accusation"
    rule = Desk().act("warn", "p4")
    about = {"moderation_action_id": action_id, "target_type": "thread", "target_id": "t1", "reason": reason}
    decided = {"rule": rule["rule"], "rule_version": rule["rule_version"], "case_id": case_id, "user_id": "u1"}
    record(
        WorkflowEvent(action_id, events.ActionTaken(action="lock", target_version=1, **about, **decided)),
        WorkflowEvent("t1", ThreadLocked(**about)),
    )
    files = contents(exported())
    assert (reason in str(files), "locks" not in withheld(files)) == (is_given, is_given)


def test_page_says_erased_only_of_what_was():
    Desk().report("u1", "p2")
    assert b"erased)" not in contents(exported())["index.html"]
    erased("post", "p3")
    assert contents(exported())["index.html"].count(b"<dt>Text</dt><dd>(erased)</dd>") == 1


def test_members_name_is_only_text_in_the_downloads_name(api):
    record(member("u9", '../\u0930\u092e "x"\r\n;'))
    answer = api("platform").get(f"privacy/exports/{exported('u9').id}/download/")
    assert answer.getvalue().startswith(b"PK")
    assert answer["Content-Disposition"].startswith("attachment; filename*=utf-8''export-%E0%A4%B0%E0%A4%AE_x-u9-2")


def test_export_lists_the_members_own_requests_and_calls_a_held_one_open():
    earlier, _, _ = exported(), exported("u2"), requested("user", "u2")
    hold()
    deletion = erased()
    rows = contents(exported())["data/privacy_requests.json"]
    assert deletion.status == "held"
    assert [(row["id"], row["status"]) for row in rows] == [(deletion.id, "open"), (earlier.id, "completed")]
