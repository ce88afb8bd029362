import shutil

import pytest
from django.conf import settings
from django.db import connections
from playwright.sync_api import expect, sync_playwright

from tests.support.accounts import PASSWORD

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def page():
    """A page in the system's Chromium. A script error, or a request to another host, fails the test."""
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("Chromium is not installed")
    faults = []
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=QUIET) as browser:
        page = browser.new_page(viewport={"width": 1360, "height": 900})
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield page
        # Inside Playwright's event loop, Django keeps a second set of connections.
        connections.close_all()
    assert not faults


def log_in(page, url, staff):
    # As a logout does. Without its CSRF cookie, the refresh of a live page that is still open would race for a new one.
    page.context.clear_cookies(name=settings.SESSION_COOKIE_NAME)
    page.goto(f"{url}/admin/")
    page.fill("[name=username]", staff.username)
    page.fill("[name=password]", PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url(f"{url}/admin/")


def send(page, button, **fields):
    """Fill in a form, send it, and wait for the next page."""
    for name, value in fields.items():
        page.fill(f"[name={name}]", value)
    with page.expect_navigation():
        page.get_by_role("button", name=button).click()
