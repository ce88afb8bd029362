from datetime import timedelta
from itertools import count

import pytest
from django.db import IntegrityError
from django.utils import timezone

from ledger.formats.checkpoint import Checkpoint
from ledger.jobs import services as jobs
from ledger.jobs.models import Job
from ledger.keys import keyring
from ledger.log import checkpoint_copies, relay, tree
from ledger.models import SignedCheckpoint
from ledger.operations.backup import local_backups, loss
from ledger.operations.jobs.housekeeping import remove_expired_jobs, thin_checkpoints
from ledger.recorder import record
from moderation.transparency.report import services as reports
from moderation.transparency.report.year import Year
from tests.support.background import run_jobs, verify
from tests.support.database import sql, tamper
from tests.support.facts import order


def sign(checkpoints):
    for _ in range(checkpoints):
        record(order())
        relay.seal()


def days_pass(days):
    """All that was signed today moves to one earlier day."""
    tamper(
        "UPDATE ledger_checkpoints SET created_at = now() - %s WHERE created_at > now() - interval '1 hour'",
        [timedelta(days)],
    )


def stored():
    return list(SignedCheckpoint.objects.order_by("id").values_list("size", flat=True))


def copied():
    return [copy.size for _, copy in checkpoint_copies.history(keyring.signer().verifier.name)]


def test_old_checkpoints_thin_to_one_a_day_and_those_of_reports_and_a_saved_one_still_verifies():
    sign(3)
    saved = tree.latest_checkpoint()
    sign(1)
    days_pass(5)
    sign(2)
    reports.start(year=2025)
    run_jobs()
    sign(2)
    days_pass(4)
    sign(2)
    verify()
    thin_checkpoints()
    assert stored() == copied() == [0, 4, 6, 9, 10, 11]
    sign(1)
    assert copied()[-2:] == [11, 12]
    assert Year(2025, 6).checkpoint.size == 6
    assert verify(checkpoint=saved.note)["ok"]
    assert sql("SELECT ledger_thin_checkpoints_v1(now() + interval '1 year', '{}', 100)") == [(1,)]
    assert stored() == [0, 4, 9, 10, 11, 12]
    with pytest.raises(IntegrityError, match="append-only"):
        sql("DELETE FROM ledger_checkpoints")


def test_a_verification_misses_no_copy_when_the_file_is_thinned_under_it(monkeypatch):
    sign(12)
    origin, parse = keyring.signer().verifier.name, Checkpoint.parse

    def sizes(first, last):
        return [copy.size for copy in checkpoint_copies.of_sizes(origin, first, last)]

    assert [sizes(first, first + 1) for first in range(14)] == [*([n, n + 1] for n in range(12)), [12], []]
    reads = count()

    def thinning_meanwhile(note):
        if next(reads) == 5:
            checkpoint_copies.keep_only(origin, lambda size: size >= 9)
        return parse(note)

    monkeypatch.setattr(Checkpoint, "parse", thinning_meanwhile)
    assert sizes(9, 11) == [9, 10, 11]
    assert copied() == [9, 10, 11, 12]


def test_the_last_checkpoint_of_a_retired_origin_stays():
    sign(3)
    retired = tree.latest_checkpoint()
    loss.accept(presumed=True)
    days_pass(3)
    verify()
    thin_checkpoints()
    assert stored() == [0, 3, 4]
    assert SignedCheckpoint.objects.get(size=3).note == retired.note


def test_no_checkpoint_goes_before_a_verification_has_passed_or_while_one_runs():
    sign(3)
    days_pass(3)
    thin_checkpoints()
    tamper("UPDATE ledger_events SET actor_id = 'x'")
    assert not verify()["ok"]
    thin_checkpoints()
    tamper("UPDATE ledger_events SET actor_id = NULL")
    assert verify()["ok"]
    jobs.start("verify")
    thin_checkpoints()
    assert stored() == copied() == [0, 1, 2, 3]
    run_jobs()
    thin_checkpoints()
    assert stored() == copied() == [0, 3]


def test_a_job_expires_a_month_after_its_end_unless_something_still_reads_it(api):
    def ended(kind, days=31, status="completed", **more):
        return Job.objects.create(kind=kind, status=status, finished_at=timezone.now() - timedelta(days), **more)

    operator = api("owner")
    keyed = operator.post("verifications/", key="k").json()["id"]
    Job.objects.update(status="completed", finished_at=timezone.now() - timedelta(400))
    expiring = [
        ended("verify"),
        ended("verify", status="failed"),
        ended("backup", result={"file": "expired"}),
        ended("backup", status="failed", params={"file": "never written"}),
        ended("rehearse", params={"automation_id": "a"}),
        ended("backfill", params={"name": "forum"}),
    ]
    on_shelf = ended("backup")
    local_backups.path_for(on_shelf).touch()
    Job.objects.filter(id=on_shelf.id).update(result={"file": str(local_backups.path_for(on_shelf))})
    ended("backup", params={"file": "elsewhere"})
    ended("rehearse", params={"automation_id": "a"})
    ended("rehearse", params={"automation_id": "a"}, status="failed")
    ended("rehearse", params={"automation_id": "b"})
    ended("backfill", params={"name": "forum"})
    ended("backfill", params={"name": "chat"})
    for kind in ("transparency_report", "transparency_report", "backup", "verify"):
        ended(kind)
    for kind in ("backup", "verify"):
        ended(kind, status="failed")
    for _ in range(2):
        ended("scrub", days=29)
        Job.objects.create(kind="scrub", created_at=timezone.now() - timedelta(400))
    everything, told = set(Job.objects.all()), local_backups.made_before(timezone.now())

    remove_expired_jobs()
    assert {str(job.id) for job in everything - set(Job.objects.all())} == {str(job.id) for job in expiring}
    assert local_backups.made_before(timezone.now()) == told
    assert operator.post("verifications/", key="k").json()["id"] == keyed
