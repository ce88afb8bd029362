import pytest
from django.core.files.storage import default_storage

from ledger.admin.links import entity_url
from ledger.errors import Misconfigured
from ledger.jobs.models import Job
from privacy.models import Export
from tests.support import uploads
from tests.support.background import run_jobs
from tests.support.privacy import exported
from tests.support.s3 import missing_bucket


@pytest.mark.usefixtures("community")
def test_export_waits_for_a_missing_bucket_and_its_page_says_why(s3, admin_as):
    with missing_bucket(s3):
        export = exported()
        page = admin_as("owner").get(entity_url(Export.aggregate_type, export.id), follow=True).text
    assert export.status == "pending"
    assert "MODLEDGER_STORAGE_URL. It will be tried again" in page
    assert "is being made" not in page
    Job.objects.update(due_at=None)
    run_jobs()
    assert Export.objects.get().status == "completed"


@pytest.mark.parametrize("use", ["open", "exists"])
def test_missing_bucket_is_not_taken_for_a_missing_file(s3, use):
    assert not default_storage.exists("file")
    with missing_bucket(s3), pytest.raises(Misconfigured, match="MODLEDGER_STORAGE_URL"):
        getattr(default_storage, use)("file")


def test_upload_to_a_missing_bucket_names_the_setting(s3, api):
    with missing_bucket(s3):
        answer = uploads.send(api("platform"), uploads.picture())
    assert (answer.status_code, "MODLEDGER_STORAGE_URL" in answer.json()["detail"]) == (503, True)
