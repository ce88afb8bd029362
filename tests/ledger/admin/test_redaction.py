"""What an operator sees of entities that they may not read."""

from ledger.admin.links import entity_url
from ledger.integrity.replay import Drift
from ledger.jobs.models import Job
from ledger.operations.forks import services as forks
from ledger.recorder import record
from privacy.models import Reasons
from tests.support.background import run_jobs
from tests.support.database import sql
from tests.support.facts import edit, fact, member, order, post
from tests.support.moderating import Desk
from tests.support.privacy import hold, requested

COMPARE = "/admin/forks/fork/named/trial/compare"


def drift_shown(client, *name):
    changes = client.get(entity_url(*name, "replay")).context["changes"]
    return {change.field: (change.old, change.new) for change in changes if not change.withheld}, len(changes)


def test_replay_shows_an_operator_all_but_text_holds_and_who_reported_whom(admin_as):
    record(member(), post())
    operator, report, held, deletion = admin_as("operator"), Desk().report(), hold(), requested()
    sql("UPDATE content_post SET body = 'Other', hidden = true")
    sql("UPDATE moderation_report SET reporter_id = 'x', target_id = 'x', reason = 'x', status = 'x'")
    sql("UPDATE privacy_hold SET resource_id = 'x', ends_at = now()")
    sql("UPDATE privacy_deletion SET status = 'held'")
    assert drift_shown(operator, "post", "p1") == ({"hidden": (True, False)}, 2)
    assert drift_shown(operator, "report", report["id"]) == ({"status": ("x", report["status"])}, 4)
    assert len(drift_shown(admin_as("auditor"), "privacy.hold", held.id)[0]) == 2
    assert drift_shown(operator, "privacy.deletion", deletion.id) == ({}, 1)
    assert len(drift_shown(admin_as("auditor"), "report", report["id"])[0]) == 4


def test_operator_compares_a_fork_without_its_text_or_mains_workflows(admin_as):
    record(member("u1", "Ada"), post(body="Private words"))
    operator, report, held = admin_as("operator"), Desk().report(), hold()
    forks.create(name="trial")
    record(edit(body="Other private words", actor_id="u77", fork_id="trial"))
    record(fact("post.deleted", "p1", fork_id="trial"))
    record(fact("user.updated", "u1", {"username": "Adele"}, fork_id="trial"))
    record(order(payload={"note": "Private words"}, fork_id="trial"))
    pages = [operator.get(f"{COMPARE}/{name}/") for name in ("post/p1", "user/u1", "order/o1")]
    assert [page.status_code for page in pages] == [200] * 3
    assert "<del>No</del> <ins>Yes</ins>" in pages[0].text
    assert "edited the post" in pages[0].text
    assert not [word for page in pages for word in ("rivate words", "Ada", "Adele", "u77") if word in page.text]
    for name in (f"report/{report['id']}", f"privacy.hold/{held.id}", "privacy.hold/absent"):
        assert operator.get(f"{COMPARE}/{name}/").status_code == 403


def test_drift_in_a_jobs_result_never_says_who_reported_whom():
    drifted = Drift("report", "r1", "reporter_id", "u2", "u3").document()
    assert (drifted["stored"], drifted["expected"]) == (None, None)


def test_replay_repairs_holds_without_counting_them(api, admin_as):
    operator = api("operator")
    record(member())

    def replayed(**scope):
        job_id = operator.post("replays/", scope).json()["id"]
        run_jobs()
        return Job.objects.get(id=job_id)

    before = replayed()
    hold(), hold()
    sql("UPDATE privacy_hold SET ends_at = now()")
    holds, after = replayed(aggregate_type="privacy.hold"), replayed()
    assert (holds.done, holds.total, holds.result["repaired"]) == (0, 0, 2)
    assert (after.done, after.total) == (before.done, before.total)
    page = admin_as("operator").get(f"/admin/jobs/job/{holds.id}/change/").text
    assert ("left out of the count" in page, "The value differs" in page, "/privacy/hold/" in page) == (
        True,
        True,
        False,
    )


def test_operator_cannot_ask_replay_whether_a_hold_exists(api, admin_as):
    record(member())
    rest, browser = api("operator"), admin_as("operator")
    for name in (("privacy.hold", hold().id), ("privacy.hold", "absent"), (Reasons.aggregate_type, "absent")):
        url, scope = entity_url(*name, "replay"), {"aggregate_type": name[0], "aggregate_id": name[1]}
        assert {each.status_code for each in (browser.get(url), browser.post(url), rest.post("replays/", scope))} == {
            403
        }
