from ledger.admin.events import ROWS
from ledger.identity import logins, services
from ledger.log import relay
from tests.ledger.identity.steps import delegate
from tests.support.accounts import PASSWORD, staff_with


def shown(client, **query):
    rows = client.get("/admin/security/", query).context["rows"]
    return [(row["entry"].event.event_type, row["subject"], row["details"]) for row in rows]


def test_the_audit_says_what_happened_to_whom_sealed_or_not(admin_as, browser):
    auditor, staff = admin_as("auditor"), staff_with("moderator")
    browser().log_in("nobody")
    relay.seal()
    for _ in range(logins.GUESSES + 1):
        browser().log_in(staff, "wrong")
    assert shown(auditor, show="logins")[-2:] == [
        ("identity.login_failed", staff.username, "wrong password"),
        ("identity.login_failed", None, "unknown name"),
    ]
    assert shown(auditor, show="blocks") == [("rate_limit.blocked", staff.username, "login.name: over 5 in 900 s")]
    assert shown(auditor, show="changes")[0] == ("role.bound", staff.username, "moderator")


def test_the_audit_pages_through_everything(admin_as):
    auditor = admin_as("auditor")
    for _ in range(ROWS):
        logins.logged_out(auditor.staff)
    relay.seal()
    older = auditor.get("/admin/security/", {"before": "junk", "show": "junk"}).context["before"]
    assert [row[0] for row in shown(auditor, before=older)] == ["role.bound", "identity.staff_created"]


def test_the_audit_shows_no_change_that_its_reader_may_not_see(client):
    client.force_login(delegate("identity.view_security"))
    relay.seal()
    staff_with("owner")
    assert shown(client) == []


def test_names_and_descriptions_stay_text(admin_as):
    owner, markup = admin_as("owner"), "<img src=x>"
    services.define_role(name="reader", permissions=[], description=markup)
    services.create_staff(username=markup, password=PASSWORD, roles=["reader"])
    services.create_token(name=markup, role="reader")
    for path in ("security", *(f"identity/{name}" for name in ("staff", "role", "rolebinding", "token"))):
        page = owner.get(f"/admin/{path}/").text
        assert markup not in page
        assert "&lt;img src=x&gt;" in page
