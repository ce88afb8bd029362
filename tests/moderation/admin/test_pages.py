import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import RequestFactory

from ledger.admin import pages
from ledger.admin.links import entity_url, url_of
from ledger.log import relay
from ledger.recorder import record
from moderation.content.models import Post
from moderation.models import Action, Appeal, Batch, Case, Note, Report, Reporter, Rule, Suspension
from moderation.services import bulk, cases, reporters, rules
from moderation.templatetags.moderation import step_url
from tests.support.accounts import staff_with
from tests.support.database import count_events, sql
from tests.support.facts import edit, fact, member, post, thread
from tests.support.moderating import done, made
from tests.support.uploads import PDF

MARKUP = "<img src=x onerror=alert(1)>\"'"


def page_of(report):
    return f"/admin/moderation/queue/{report['case_id']}/"


def decide(client, report, *choice, seen=None, **fields):
    seen = (seen or client.get(page_of(report))).context
    versions = {"expected_version": seen["case"].version, "expected_target_version": seen["content"]["target"].version}
    sent = {"choice": choice, "reason": "An advert", "rule": "general", "length": "7"} | versions | fields
    return client.post(f"{page_of(report)}decide/", sent)


def test_case_shows_the_content_as_reported_and_what_happened_since(desk, admin_as):
    record(post("p2", "A neighbouring reply", "u3"))
    report = desk.report(details="Third time today")
    record(edit(body="Buy my plums"), fact("post.deleted", "p1"))
    html = admin_as("moderator").get(page_of(report)).text
    for expected in (
        ">Buy my pills</blockquote>",
        "<del>pills</del><ins>plums</ins>",
        "deleted since",
        "A neighbouring reply",
        "Third time today",
        "reporter-bo",
    ):
        assert expected in html


def test_decision_moves_on_to_the_next_case(desk, admin_as):
    moderator, first, second = admin_as("moderator"), desk.report(), desk.report("u2", "t1", "thread")
    assert decide(moderator, first, "hide", "suspend").url == page_of(second)
    suspension = Suspension.objects.get()
    assert round((suspension.valid_to - suspension.valid_from).total_seconds() / 3600) == 7 * 24
    assert Case.objects.get(id=second["case_id"]).assigned_moderator_user_id == moderator.staff.id
    assert decide(moderator, second, "dismissed", reason="").url == "/admin/moderation/queue/"


def test_stale_page_is_refused_and_says_what_changed(desk, admin_as):
    moderator, report = admin_as("moderator"), desk.report()
    seen = moderator.get(page_of(report))
    record(edit(actor_id="u1"))
    desk.report("u3")
    refused = decide(moderator, report, "hide", seen=seen, reason="My own words")
    assert refused.status_code == 409
    for expected in ("author-ada</bdi> edited the post.", "u3</bdi> added a report.", "My own words"):
        assert expected in refused.text
    assert not Post.objects.get().hidden
    assert decide(moderator, report, "hide", seen=refused).status_code == 302


def test_mistake_in_the_form_does_not_hide_that_the_page_is_stale(desk, admin_as):
    moderator, report = admin_as("moderator"), desk.report()
    seen = moderator.get(page_of(report))
    record(edit())
    refused = decide(moderator, report, seen=seen)
    assert "Choose what to do first" in refused.text
    assert 'name="expected_target_version" value="1"' in refused.text
    assert "Reason: Is required" in decide(moderator, report, "hide", reason=" ").text


def test_action_from_a_posts_own_page_is_refused_if_the_post_has_changed(desk, admin_as):
    moderator, path = admin_as("moderator"), step_url("act", "hide", "post", "p1")
    seen = moderator.get(path).context["form"].initial
    desk.act()
    assert "has changed since you read it" in moderator.post(path, seen | {"rule": "general", "reason": "Spam"}).text
    assert Action.objects.count() == 1


def test_slower_moderator_is_told_who_decided(desk, admin_as):
    quick, slow, report = admin_as("moderator"), admin_as("moderator"), desk.report()
    seen = slow.get(page_of(report))
    decide(quick, report, "dismissed")
    assert f"{quick.staff.username}</bdi> decided the case." in decide(slow, report, "hide", seen=seen).text
    assert not Action.objects.exists()


def test_takeover_note_handover_escalation_and_skip(desk, admin_as):
    moderator, colleague = admin_as("moderator"), admin_as("moderator")
    report, later = desk.report(), desk.report("u2", "t1", "thread")
    step, command = f"{page_of(report)}step/", f"/admin/moderation/case/{report['case_id']}/do"
    colleague.post(step, {"step": "take"})
    held = moderator.get(page_of(report)).text
    assert "Take it over" in held
    assert 'id="decision"' not in held
    moderator.post(step, {"step": "takeover"})
    moderator.post(step, {"step": "note", "text": "Seen before"})
    moderator.post(f"{command}/assign/", {"assigned_moderator_user_id": colleague.staff.id})
    colleague.post(f"{command}/escalate/", {"assigned_moderator_user_id": moderator.staff.id})
    assert moderator.post(step, {"step": "skip"}).url == page_of(later)
    assert [moment.says for moment in moderator.get(page_of(report)).context["story"]][::-1] == [
        "reported it",
        "took the case",
        "took the case over from",
        "noted",
        "handed the case to",
        "escalated the case to",
        "released the case",
    ]


def test_auditor_reads_a_case_and_is_offered_nothing(desk, admin_as):
    auditor, report = admin_as("auditor"), desk.report()
    html = auditor.get(page_of(report)).text
    assert "Buy my pills" in html
    assert "/step/" not in html
    assert decide(auditor, report, "hide").status_code == 403


def test_members_text_and_ids_stay_text_on_every_page(desk, admin_as):
    odd = f"a/_ {MARKUP}"
    record(member(odd, MARKUP), thread(odd, MARKUP, odd), post(odd, MARKUP, odd, odd))
    rules.save(id="odd_rule", title=MARKUP, text=MARKUP, reference=MARKUP)
    filed = [desk.report(odd, odd, kind, MARKUP, details=MARKUP) for kind in ("post", "thread", "user")]
    record(edit(odd, f"{MARKUP} more {MARKUP}"))
    cases.add_note(case_id=filed[0]["case_id"], text=MARKUP)
    done(desk.resolve(filed[1], actions=["hide", "lock", "warn", "suspend"], reason=MARKUP, rule="odd_rule"))
    done(desk.resolve(filed[2], "dismissed"))
    for decision_id in (filed[2]["id"], Suspension.objects.get().id, Action.objects.first().id):
        made(desk.platform.post("appeals/", {"decision_id": decision_id, "appellant_id": odd, "statement": MARKUP}))
    bulk.apply(action="warn", target_type="post", target_ids=[odd, MARKUP], reason=MARKUP)
    reporters.mute(user_id=odd, reason=MARKUP)

    paths = ["/admin/moderation/queue/", "/admin/moderation/queue/?tab=decided", step_url("suspend", odd)]
    paths += [step_url("act", "hide", "post", odd), *(entity_url(kind, odd) for kind in ("post", "thread", "user"))]
    for model in (Case, Report, Reporter, Action, Batch, Suspension, Appeal, Rule):
        paths += [f"/admin/moderation/{model._meta.model_name}/", *map(url_of, model.objects.all())]
    owner = admin_as("owner")
    for path in (*paths, url_of(Note.objects.get())):
        answer = owner.get(path, follow=True)
        assert answer.status_code == 200, path
        assert "<img src=x" not in answer.text, path


def test_reported_attachment_shows_its_file_and_offers_to_lock_its_thread(desk, admin_as):
    upload = {"file": SimpleUploadedFile("leaflet.pdf", PDF), "owner_user_id": "u1", "post_id": "p1"}
    attachment = desk.platform.client.post("/api/v1/attachments/", upload).json()
    moderator, report = admin_as("moderator"), desk.report("u2", attachment["id"], "attachment")
    assert "leaflet.pdf" in moderator.get("/admin/moderation/queue/").text
    assert moderator.get(page_of(report)).context["panels"]
    assert "on attachment" in preview_for("thread", "t1")
    decide(moderator, report, "hide", "lock", "warn")
    assert (desk.state("attachment", attachment["id"])["hidden"], desk.state("thread", "t1")["locked"]) == (True, True)
    assert set(Action.objects.values_list("user_id", flat=True)) == {"u1"}


def preview_for(*resource):
    request = RequestFactory().get("/")
    request.user = staff_with("privacy_officer")
    return "".join(pages.panels_for("deletion preview", request, *resource))


def test_deletion_preview_lists_the_open_cases_that_concern_the_resource(desk):
    report = desk.report()
    for resource in (("user", "u1"), ("user", "u2"), ("thread", "t1"), ("post", "p1")):
        assert "Case on post p1" in preview_for(*resource)
    assert "Case on" not in preview_for("user", "u3") + preview_for("thread", "t2")
    done(desk.resolve(report))
    assert "Case on" not in preview_for("post", "p1")


def test_bulk_page_previews_before_it_acts(desk, admin_as):
    record(post("p2"))
    moderator, before = admin_as("moderator"), count_events("post.%")
    ids = "\ufeffp1\r\n\r\n p2 \r\ngone"
    sent = {"action": "hide", "target_type": "post", "target_ids": ids, "rule": "general", "reason": "Spam"}
    preview = moderator.post("/admin/moderation/bulk/", sent | {"confirm": ""}).text
    assert "This will hide 2 posts" in preview
    assert "There is no such post." in preview
    assert (
        "Nothing was done"
        in moderator.post("/admin/moderation/bulk/", sent | {"confirm": "", "expected_count": 3}).text
    )
    assert count_events("post.%") == before
    result = moderator.post("/admin/moderation/bulk/", sent | {"confirm": "", "expected_count": 2}, follow=True)
    assert "2 applied, 1 skipped" in result.text
    moderator.post(entity_url("moderation.batch", Batch.objects.get().id, "command", "reverse"), {"reason": "Oops"})
    assert not Post.objects.filter(hidden=True).exists()


def test_every_other_step_is_offered_in_the_admin(desk, admin_as):
    owner, other, why = admin_as("owner"), admin_as("moderator"), {"reason": "Spam", "rule": "spam"}

    def run(path, client=owner, **fields):
        assert client.get(path).status_code == 200
        answer = client.post(path, fields)
        assert answer.status_code == 302, answer.context["form"].errors

    def on(entity, command):
        return entity_url(entity.aggregate_type, entity.id, "command", command)

    run("/admin/moderation/rule/do/add", id="spam", title="No spam", text="None", ground="terms")
    run(on(Rule.objects.get(), "reword"), title="No adverts", text="None", ground="terms")
    run("/admin/moderation/report/do/file", reporter_id="u2", target_type="post", target_id="p1", reason="spam")
    run(step_url("act", "hide", "post", "p1"), **why)
    run(on(Action.objects.get(), "reverse"), reason="Oops")
    run("/admin/moderation/action/do/take", action="lock", target_type="thread", target_id="t1", **why)
    run(step_url("suspend", "stranger"), valid_to="indefinite", **why)
    run(on(Suspension.objects.get(), "revoke"), reason="Oops")
    run("/admin/moderation/suspension/do/suspend", user_id="u1", valid_to="3", **why)
    suspension = Suspension.objects.get(user_id="u1")
    run("/admin/moderation/appeal/do/file", appellant_id="u1", decision_id=suspension.id, statement="Sorry")
    assert "another moderator decides" in owner.get(url_of(Appeal.objects.get())).text
    run(on(Appeal.objects.get(), "decide"), other, outcome="upheld", reason="It stands")
    run(step_url("mute", "u2"), reason="Noise", rule="general", valid_to="30")
    run(on(Reporter.objects.get(), "unmute"))
    run(on(Rule.objects.get(), "retire"))
    assert (Rule.objects.get().title, Rule.objects.get().retired) == ("No adverts", True)
    assert (desk.state()["hidden"], desk.state("thread", "t1")["locked"]) == (False, True)
    assert (desk.state("user", "u1")["suspended"], Appeal.objects.get().status) == (True, "upheld")


@pytest.mark.parametrize("model", ["action", "suspension", "appeal", "report", "reporter"])
def test_lists_call_members_by_name(desk, admin_as, model):
    desk.appeal(desk.act()), desk.suspend(), desk.report("u1")
    desk.ann.post("muted-reporters/", {"user_id": "u1", "reason": "Noise"})
    assert "author-ada" in admin_as("moderator").get(f"/admin/moderation/{model}/").text


def test_decision_says_who_took_it_and_leads_to_its_case(desk, admin_as):
    case_id = desk.report()["case_id"]
    page = admin_as("moderator").get(f"/admin/moderation/action/{desk.act()['id']}/change/").text
    assert "test moderator (token) decided this" in page
    assert f"/admin/moderation/queue/{case_id}/" in page


def test_lists_and_the_queue_find_a_member_by_name_and_a_case_leads_to_its_whole_thread(desk, admin_as):
    report, client = desk.report(), admin_as("moderator")
    desk.appeal(desk.suspend()), desk.act("warn")
    for model, name in (
        ("action", "Author-Ada"),
        ("suspension", "author-ada"),
        ("appeal", "author-ada"),
        ("report", "@reporter-bo"),
    ):
        assert client.get(f"/admin/moderation/{model}/", {"q": name}).context["cl"].result_count == 1, model
    found = client.get("/admin/moderation/queue/", {"member": "author-ada"})
    assert (len(found.context["rows"]), "Member found: author-ada" in found.text) == (1, True)
    assert "Buy my pills" in client.get(client.get(page_of(report)).context["surroundings"].whole).text


@pytest.mark.parametrize(
    ("path", "typed"),
    [
        ("action/do/take", {"action": "hide", "target_type": "post", "target_id": "p1"}),
        ("suspension/do/suspend", {"user_id": "u1", "valid_to": "7"}),
    ],
)
def test_lists_form_says_what_stands_before_it_adds_another(desk, admin_as, path, typed):
    client, url = admin_as("moderator"), f"/admin/moderation/{path}"
    typed = typed | {"rule": "general", "reason": "Spam"}
    assert client.post(url, typed).status_code == 302
    asked = client.post(url, typed)
    assert ("This stands already" in asked.text, len(desk.read("statements/"))) == (True, 1)
    (answer,) = asked.context["form"].errors
    assert (client.post(url, typed | {answer: "on"}).status_code, len(desk.read("statements/"))) == (302, 2)


def test_list_whose_table_was_emptied_says_so(desk, admin_as):
    relay.seal()
    sql("DELETE FROM content_post")
    client = admin_as("moderator")
    assert ["A replay fills it" in client.get(f"/admin/content/{name}/").text for name in ("post", "item")] == [
        True,
        False,
    ]
