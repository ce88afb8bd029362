import io
import zipfile
from datetime import timedelta

from django.utils import timezone

from ledger import erasure, member_export, retention
from ledger.log import relay
from ledger.models import DataKey
from ledger.runtime import context
from moderation import tasks
from tests.support.background import drift, run_jobs, verify
from tests.support.database import count_events, sql
from tests.support.moderating import done, made


def erase(member_id):
    erasure.close_member(member_id, cause="test")
    erasure.destroy_keys(list(DataKey.objects.filter(owner=member_id).values_list("key_id", flat=True)), cause="test")


def all_state():
    tables = sql("SELECT tablename FROM pg_tables WHERE tablename LIKE 'moderation%%'", [])
    return str([sql(f"SELECT row::text FROM {table} AS row") for (table,) in tables])


def exported(section, member_id):
    return [item.fields for item in member_export.sections[section].collect(member_id)]


def test_everything_about_an_erased_member_can_still_be_closed(desk, admin_as):
    report, hide, suspension = desk.report(), desk.act(), desk.suspend()
    with context.as_of(timezone.now() - timedelta(days=2)):
        desk.suspend(valid_to=(timezone.now() - timedelta(days=1)).isoformat())
    appeal, warning = desk.appeal(hide), desk.act("warn")
    made(desk.ann.post(f"cases/{report['case_id']}/notes/", {"text": "An advert again"}))
    erase("u1")

    moderator = admin_as("moderator")
    assert "Its text was erased" in moderator.get(f"/admin/moderation/queue/{report['case_id']}/").text
    assert "was erased" in moderator.get(f"/admin/moderation/appeal/{appeal['id']}/change/").text
    done(desk.judge(appeal))
    done(desk.reverse(warning))
    done(desk.ann.post(f"suspensions/{suspension['id']}/revoke/", {"reason": "A mistake"}))
    done(desk.ann.post(f"cases/{report['case_id']}/escalate/", {"note": "An advert"}))
    done(desk.resolve(report, actions=["hide", "lock", "warn", "suspend"], reason="An advert"))
    tasks.record_expired_suspensions()

    assert (count_events("ledger.denied"), count_events("user.suspension_expired")) == (0, 1)
    for words in ("advert", "joke", "mistake", "Reviewed"):
        assert words not in all_state()
    assert drift() == []
    relay.seal()
    assert not verify().get("damage")


def test_erasing_a_reporter_clears_their_words_and_leaves_the_case(desk, admin_as):
    report = desk.report(reason="my own label", details="I live next door")
    assert "next door" in all_state()
    erase("u2")
    assert "next door" not in all_state()
    assert "own label" not in all_state()
    assert "Buy my pills" in admin_as("moderator").get("/admin/moderation/queue/").text
    done(desk.resolve(report, "dismissed"))


def test_platform_hears_of_reports_and_decisions_but_never_of_notes(desk):
    report = desk.report()
    note = made(desk.ann.post(f"cases/{report['case_id']}/notes/", {"text": "A known troll"}))
    done(desk.ann.post(f"cases/{report['case_id']}/escalate/", {"note": "A known troll"}))
    done(desk.resolve(report, actions=["hide", "warn", "suspend"], reason="Adverts"))
    relay.seal()
    feed = desk.platform.get("events/", limit=1000)
    heard = {event.get("event_type") for event in feed.json()["results"]}
    assert heard >= {"report.created", "report.resolved", "post.hidden", "user.warned", "user.suspended"}
    assert "troll" not in feed.text
    assert "troll" in desk.ann.get("events/", limit=1000).text
    for path in (f"cases/{report['case_id']}/notes/", f"history/moderation.note/{note['id']}/"):
        assert desk.platform.get(path).status_code == 403


def test_export_has_a_members_reports_decisions_and_appeals(desk):
    done(desk.resolve(desk.report(details="Pills"), actions=["hide"], reason="An advert"))
    desk.appeal(desk.read("actions/")[0])
    assert [(one["details"], one["resolution"]) for one in exported("reports", "u2")] == [("Pills", "upheld")]
    assert [one["facts"] for one in exported("decisions", "u1")] == ["An advert"]
    assert [one["statement"] for one in exported("appeals", "u1")] == ["It was a joke"]
    assert exported("reports", "u1") == exported("decisions", "u2") == []


def test_members_whole_export_names_no_reporter_and_holds_no_note(desk, api):
    report = desk.report("the-reporter", details="I live next door")
    made(desk.ann.post(f"cases/{report['case_id']}/notes/", {"text": "A known troll"}))
    done(desk.resolve(report, actions=["hide"], reason="An advert"))
    officer = api("privacy_officer")
    export = officer.post("privacy/exports/", {"user_id": "u1"}).json()
    run_jobs()
    with zipfile.ZipFile(io.BytesIO(officer.get(f"privacy/exports/{export['id']}/download/").getvalue())) as archive:
        everything = b"".join(archive.read(name) for name in archive.namelist()).decode()
    assert "An advert" in everything
    for secret in ("the-reporter", "next door", "troll"):
        assert secret not in everything


def test_retention_offers_only_reports_that_were_resolved_long_enough_ago(desk):
    now, expired = timezone.now(), retention.policy_subjects["report_details"].expired
    with context.as_of(now - timedelta(days=100)):
        old, other = desk.report("u2"), desk.report("u3")
        done(desk.resolve(old))
        desk.report("u2")
    done(desk.resolve(desk.report("u2", "t1", "thread")))
    cutoff = now - timedelta(days=90)
    assert list(expired(cutoff, "")) == [old["id"], other["id"]]
    assert list(expired(cutoff, old["id"])) == [other["id"]]
    erase("u3")
    assert list(expired(cutoff, "")) == [old["id"]]
