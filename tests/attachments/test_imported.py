import pytest

from attachments import services, tasks
from attachments.models import Attachment
from ledger.formats import limits
from ledger.jobs.models import Job
from ledger.log import relay
from ledger.operations.bundles import importer
from tests.support import bundles
from tests.support.background import drift, run_jobs
from tests.support.database import start_afresh
from tests.support.uploads import pending, picture, quarantined, scanned, stored_keys


def moved_to_a_new_installation():
    bundle = bundles.exported(readable=True), bundles.key()
    start_afresh()
    return bundle


def test_imported_attachments_keep_their_status_and_beat_scans_the_pending():
    services.delete(attachment_id=scanned().id)
    scanned(), quarantined(), pending()
    bundles.imported(*moved_to_a_new_installation())
    statuses = Attachment.objects.order_by("created_at").values_list("status", flat=True)
    assert list(statuses.all()) == ["deleted", "available", "quarantined", "pending"]
    tasks.pick_up()
    run_jobs()
    assert list(statuses.all()) == ["deleted", "available", "quarantined", "available"]
    assert stored_keys() == {key for each in Attachment.objects.all() for key in each.stored_files()}
    assert not drift()


def test_beat_leaves_an_interrupted_imports_attachments_for_it_to_finish(api, monkeypatch):
    scanned()
    bundle = moved_to_a_new_installation()
    record_drafts = importer.record_drafts

    def until_the_upload_is_in(drafts):
        if Attachment.objects.exists():
            raise KeyboardInterrupt
        return record_drafts(drafts)

    with monkeypatch.context() as patch:
        patch.setattr(limits, "BATCH_EVENTS", 1)
        patch.setattr(importer, "record_drafts", until_the_upload_is_in)
        with pytest.raises(KeyboardInterrupt):
            bundles.imported(*bundle)
    relay.seal()
    tasks.pick_up()
    assert (Attachment.objects.get().status, Job.objects.count()) == ("pending", 0)

    bundles.imported(*bundle)
    assert api("platform").get(f"attachments/{Attachment.objects.get().id}/content/").getvalue() == picture()
