import shlex

import pytest
from django.core.files.storage import default_storage
from playwright.sync_api import expect

from ledger.jobs.models import Job
from ledger.log import relay, tree
from ledger.operations.archive.services import archived_events
from ledger.operations.bundles import tasks
from ledger.operations.keys import rotation
from ledger.recorder import record
from tests.ledger.operations.backup.disasters import lose_everything, restore
from tests.support.accounts import as_operator, staff_with
from tests.support.background import run_jobs
from tests.support.browser import log_in
from tests.support.bundles import exported
from tests.support.facts import order
from tests.support.operations import back_up, command


def test_archiving_shows_how_much_will_move_before_it_does(processes, page):
    url = processes.serve().url
    log_in(page, url, staff_with("operator"))
    record(order(), order())
    relay.seal()
    sealed = tree.size()
    page.goto(f"{url}/admin/archive/")
    page.get_by_role("link", name="Archive old events").click()
    for day, says in (("2001-01-01", "Nothing would move"), ("2999-01-01", f"{sealed} events, with")):
        expect(page.locator("#preview button")).to_have_count(0)
        page.fill("[name=before]", day)
        page.get_by_role("button", name="Show what would move").click()
        expect(page.locator("#preview")).to_contain_text(says)
    assert not Job.objects.filter(kind="archive").exists()
    page.get_by_role("button", name=f"Archive {sealed} events").click()
    expect(page.locator("#job")).to_be_visible()
    run_jobs()
    expect(page.locator("#job")).to_contain_text(f"{sealed} events moved")
    assert archived_events() == sealed


def test_commands_on_the_bundle_pages_verify_bundles_from_before_and_after_a_rotation(processes, page, tmp_path):
    def verifies(file):
        typed = shlex.split(page.locator("pre").inner_text())[1:]
        return command(*(file if word == "FILE" else word for word in typed))

    record(order())
    url = processes.serve().url
    log_in(page, url, staff_with("auditor"))
    relay.seal()
    page.goto(f"{url}/admin/bundles/do/export/")
    page.get_by_role("button", name="Export for an auditor").click()
    expect(page.locator("#job")).to_be_visible()
    run_jobs()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    download.value.save_as(earlier := tmp_path / "earlier")
    with as_operator():
        rotation.rotate_signing_key()
    (later := tmp_path / "later").write_bytes(exported())

    default_storage.delete(tasks.file_of(Job.objects.get(kind=tasks.EXPORT)))
    page.reload()
    expect(page.locator("#job")).to_contain_text("The server no longer has the file")
    assert verifies(earlier)
    page.goto(f"{url}/admin/bundles/")
    assert verifies(earlier)
    assert verifies(later)


@pytest.fixture
def restored(tmp_path):
    """Gives an operator. It goes before `page`, inside which a restore would cut the test's other connection."""
    operator = staff_with("operator")
    back_up(tmp_path / "monday")
    lose_everything()
    restore(tmp_path / "monday")
    return operator


def test_restored_backup_reads_as_completed(restored, processes, page):
    url = processes.serve().url
    log_in(page, url, restored)
    page.goto(f"{url}/admin/backups/")
    row = page.get_by_role("row").filter(has_text="monday")
    expect(row).to_contain_text("Completed Restored here")
    row.get_by_role("link").click()
    expect(page.locator("#job")).to_contain_text("This installation was restored from it")
