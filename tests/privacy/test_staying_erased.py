"""Erased data gets no new key, leaves no version behind, and the platform hears of it."""

import pytest
from django.core.files.storage import default_storage

from attachments import services as attachments
from ledger import gates
from ledger.errors import Denied
from ledger.jobs import services as jobs
from ledger.log import relay
from ledger.models import DataKey
from ledger.operations.forks import services as forks
from ledger.recorder import record
from moderation.content.models import Post
from privacy.exports import export_files
from privacy.services import policies
from tests.support import uploads
from tests.support.background import run_jobs
from tests.support.facts import ago, edit, fact, post
from tests.support.moderating import Desk, done
from tests.support.operations import command
from tests.support.privacy import erased, exported

pytestmark = pytest.mark.usefixtures("community")


def erase_by_policy():
    record(fact("post.deleted", "p1"))
    policies.draft(subject="deleted_posts", days=0)
    policies.activate(subject="deleted_posts")
    run_jobs()


def live_keys():
    return DataKey.objects.filter(aggregate_id="p1", erased_at=None).count()


ERASURES = {"request": lambda: erased("post", "p1"), "policy": erase_by_policy}


@pytest.mark.parametrize("erase", ERASURES.values(), ids=ERASURES)
def test_fork_puts_no_text_back_on_erased_content(erase):
    forks.create(name="before", position=0)
    forks.create(name="after")
    erase()
    created = [post("p1", "Back again", author, fork_id="before") for author in ("u1", "u9")]
    for event in (*created, edit("p1", "Back again", fork_id="after")):
        with pytest.raises(Denied):
            record(event)
    record(edit("p2", "Another post", fork_id="after"), fact("post.undeleted", "p1", fork_id="after"))
    assert live_keys() == 0


@pytest.mark.parametrize("erase", ERASURES.values(), ids=ERASURES)
def test_hiding_and_restoring_erased_content_makes_no_key(erase):
    erase()
    desk = Desk()
    action = desk.act()
    done(desk.reverse(action))
    assert (live_keys(), action["reason"]) == (0, "It is an advert")


def test_policy_finds_the_text_of_an_edit_that_arrives_late_on_an_erased_post():
    erase_by_policy()
    record(edit("p1", "Older than the last edit", occurred_at=ago(days=101)))
    assert live_keys() == 1
    policies.carry_on(subject="deleted_posts")
    run_jobs()
    assert live_keys() == 0


@pytest.mark.parametrize("erase", ERASURES.values(), ids=ERASURES)
def test_upgrade_erases_again_what_a_fork_put_back(erase, monkeypatch):
    forks.create(name="trial")
    erase()
    erased("user", "u2")
    with monkeypatch.context() as before:
        before.setattr(gates, "enforce", lambda *asked: None)
        record(edit("p1", "Back again", fork_id="trial"), edit("p3", "Bo's own", metadata={"a": 1}))
    assert jobs.run_here("erase_returned_text").status == "completed"
    assert (live_keys(), Post.objects.get(id="p3").body) == (0, "Bo's own")


def notices(api):
    relay.seal()
    feed = done(api("platform").get("events/", limit=1000))["results"]
    return [event["payload"] for event in feed if event.get("event_type") == "privacy.data_erased"]


def test_platform_reads_what_a_policy_erased(api):
    erase_by_policy()
    (notice,) = notices(api)
    assert notice["cause"] == "policy:deleted_posts"
    assert sorted(tuple(each.values()) for each in notice["erased"]) == [("p1", "post", "u1"), ("p1", "post", "u2")]


def test_notice_of_a_request_names_nothing_that_the_platform_may_not_read(api):
    deletion = erased(reason="They asked")
    found = notices(api)
    assert {notice["cause"] for notice in found} == {deletion.id}
    assert {each["aggregate_type"] for notice in found for each in notice["erased"]} == {
        "user",
        "thread",
        "post",
        "order",
    }


@pytest.fixture
def versioned(s3):
    s3.Versioning().enable()
    return lambda: {version.key.split("/")[1] for version in s3.object_versions.all()}


def test_no_version_of_a_file_or_an_export_outlives_the_erasure(versioned):
    uploads.scanned(), exported()
    assert versioned() == {"attachments", "exports"}
    assert (erased().status, versioned()) == ("completed", set())


@pytest.mark.parametrize("erased_since", [True, False])
def test_versions_that_an_earlier_release_left_go_too_and_live_files_stay(versioned, monkeypatch, erased_since):
    from storages.backends.s3 import S3Storage

    theirs, kept, _ = uploads.scanned(), uploads.scanned(owner="u2"), exported()
    with monkeypatch.context() as before:
        before.setattr(default_storage.__class__, "delete", S3Storage.delete)
        before.setattr(default_storage.__class__, "forget_deleted", lambda *_: None)
        attachments.delete(attachment_id=theirs.id)
        export_files.remove_all("u1")
        run_jobs()
        if not erased_since:
            erased()
    erased() if erased_since else command("scrub")
    left = {version.key.removeprefix("modledger/") for version in default_storage.bucket.object_versions.all()}
    assert left == set(kept.stored_files())
