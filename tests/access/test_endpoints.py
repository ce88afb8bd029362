"""Every role against every endpoint and admin command. A new one fails here until `table.py` covers it."""

from fnmatch import fnmatchcase

import pytest
from django.test import Client

from ledger import access
from tests.access import table
from tests.access.endpoints import all_endpoints
from tests.support.database import count_events

pytestmark = pytest.mark.usefixtures("without_templates")


def is_refusal(response):
    to_login = response.status_code == 302 and response.url.startswith("/admin/login/")
    return to_login or response.status_code in (401, 403)


def faults(caller, client, endpoints):
    found = []
    # Logging out comes last, because it works.
    for endpoint in sorted(endpoints, key=lambda endpoint: str(endpoint) == "POST /admin/logout/"):
        if (allowed := table.allowed_at(endpoint)) is None:
            continue
        response = client.generic(endpoint.method, endpoint.url)
        if response.status_code >= 500 or is_refusal(response) == (caller in allowed):
            found.append(f"{endpoint} answers {response.status_code}; tests/access/table.py allows {sorted(allowed)}")
    return found


def test_the_table_covers_every_endpoint():
    unknown = [f'    "{endpoint}": ROLES,' for endpoint in all_endpoints() if table.allowed_at(endpoint) is None]
    assert not unknown, "\n".join(["Say who may use these, in ENDPOINTS in tests/access/table.py:", *unknown])


def test_each_line_of_the_table_decides_some_endpoint():
    deciding = {
        next((line for line in table.ENDPOINTS if fnmatchcase(str(endpoint), line)), None)
        for endpoint in all_endpoints()
    }
    assert [line for line in table.ENDPOINTS if line not in deciding] == []


@pytest.mark.parametrize("role", [*access.ROLES, "no role"])
def test_each_role_reaches_in_the_admin_what_the_table_says(role, admin_as):
    client = admin_as(role) if role in access.ROLES else admin_as()
    found = faults(role, client, [each for each in all_endpoints() if not each.path.startswith("/api/")])
    assert not found, "\n".join(found)


@pytest.mark.parametrize("role", [*access.ROLES, "no role"])
def test_each_role_reaches_in_the_api_what_the_table_says(role, api, admin_as):
    client = api(role).client if role in access.ROLES else admin_as()
    found = faults(role, client, [each for each in all_endpoints() if each.path.startswith("/api/")])
    assert not found, "\n".join(found)


def test_only_health_the_login_page_webhooks_members_pages_and_static_files_are_open_without_credentials():
    stranger = Client()
    answered = {each.path for each in all_endpoints() if not is_refusal(stranger.generic(each.method, each.url))}
    # These two only redirect to /admin/.
    members_pages = {"/notice/", "/report/", "/decision/", "/decision/proof/", "/member/"}
    public_log = {"/log/checkpoint", "/log/key", "/log/keys", "/log/tile/ID"}
    assert answered - {"/", "/admin/logout/"} == {
        "/healthz",
        "/admin/login/",
        "/hooks/ID/",
        *members_pages,
        *public_log,
    }
    assert {stranger.get(path).status_code for path in public_log} == {404}
    assert {stranger.generic(method, path).status_code for path in members_pages for method in ("GET", "POST")} == {404}
    assert stranger.get("/").url == stranger.post("/admin/logout/").url == "/admin/"
    style = stranger.get("/static/ledger/ledger.css")
    style.close()
    assert style.status_code == 200
    assert count_events() == 0


def test_a_token_does_not_open_the_admin(api):
    assert is_refusal(api("owner").get("/admin/"))


def test_a_session_cannot_write_through_the_api_without_its_csrf_token(admin_as):
    forged = Client(enforce_csrf_checks=True)
    forged.cookies = admin_as("owner").cookies
    writes = [each for each in all_endpoints() if each.path.startswith("/api/") and each.method != "GET"]
    assert {forged.generic(each.method, each.url).status_code for each in writes} == {403}
