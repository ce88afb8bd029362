from playwright.sync_api import expect

from ledger.identity.models import Token
from tests.support.accounts import staff_with
from tests.support.browser import log_in


def test_form_acts_once_through_a_double_click_and_going_back(processes, page):
    url = processes.serve().url
    log_in(page, url, staff_with("owner"))

    def fill(name):
        page.fill("[name=name]", name)
        page.select_option("[name=role]", "platform")
        return page.get_by_role("button", name="Issue a token")

    page.goto(f"{url}/admin/identity/token/do/issue")
    fill("forum").dblclick()
    expect(page.locator("[name=form_key]")).to_have_count(0)
    expect(page.get_by_text("Nothing was done again")).to_have_count(0)
    page.go_back()
    fill("forum").click()
    expect(page.get_by_text("Nothing was done again")).to_be_visible()
    page.go_back()
    with page.expect_navigation():
        fill("app").click()
    assert sorted(Token.objects.values_list("name", flat=True)) == ["app", "forum"]
