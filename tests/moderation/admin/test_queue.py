import re
from datetime import timedelta

from django.db import connection
from django.utils import timezone

from ledger import db
from ledger.recorder import record
from ledger.runtime import context
from moderation.models import Case
from tests.support.facts import edit, post
from tests.support.moderating import copy_case, done

QUEUE = "/admin/moderation/queue/"


def listed(response):
    assert response.status_code == 200
    return [row["case"].target_id for row in response.context["rows"]]


def test_query_count_is_the_same_at_10_and_10_000_cases(desk, admin_as, monkeypatch):
    moderator, case_id, counts, queries = admin_as("moderator"), desk.report()["case_id"], [], []
    rows = db.rows
    monkeypatch.setattr(
        db, "rows", lambda query, *more, **options: queries.append(query) or rows(query, *more, **options)
    )
    for numbers in (range(1, 10), range(10, 10_000)):
        copy_case(case_id, numbers)
        queries.clear()
        with connection.execute_wrapper(lambda execute, query, *more: queries.append(query) or execute(query, *more)):
            shown = len(listed(moderator.get(QUEUE)))
        counts.append((Case.objects.count(), shown, len(queries)))
    assert counts == [(10, 10, counts[0][2]), (10_000, 50, counts[0][2])]


def test_pages_of_the_queue_show_each_case_once(desk, admin_as):
    copy_case(desk.report()["case_id"], range(1, 60))
    moderator = admin_as("moderator")
    first = moderator.get(QUEUE)
    second = moderator.get(QUEUE, {"after": first.context["after"]})
    assert listed(first) + listed(second) == ["p1", *(f"p-{number}" for number in range(1, 60))]


def test_row_shows_what_was_reported_why_and_the_authors_sanctions(desk, admin_as):
    desk.act("warn"), desk.report("u2"), desk.report("u3", reason="Spam")
    record(edit(body="Nothing to see"))
    text = " ".join(re.sub("<[^>]+>", "", admin_as("moderator").get(QUEUE).text).split())
    assert "Buy my pills Post by author-ada · edited since · 1 sanction spam ×2 2 reporters 0 min Unclaimed" in text  # noqa: RUF001


def test_tabs_and_filters_choose_cases(desk, admin_as):
    moderator = admin_as("moderator")
    record(post("p2", author="u3"), post("p3"), post("p4"))
    desk.report(target="p1")
    moderator.post("/admin/moderation/next-case/")
    desk.report(target="p2", reason="abuse"), desk.report(target="t1", target_type="thread")
    done(desk.ann.post(f"cases/{desk.report(target='p3')['case_id']}/escalate/"))
    done(desk.resolve(desk.report(target="p4")))
    expected = {
        "": ["p1", "p2", "t1", "p3"],
        "tab=waiting": ["p2", "t1"],
        "tab=mine": ["p1"],
        "tab=escalated": ["p3"],
        "tab=decided": ["p4"],
        "type=thread": ["t1"],
        "reason=ABUSE": ["p2"],
        "member=u3": ["p2"],
    }
    assert {query: listed(moderator.get(f"{QUEUE}?{query}")) for query in expected} == expected
    assert [moderator.get(f"{QUEUE}?{query}").status_code for query in ("tab=x", "member=%00", "after=x")] == [
        400,
        400,
        404,
    ]


def test_dashboard_shows_open_cases_and_time_to_decision(desk, admin_as):
    with context.as_of(timezone.now() - timedelta(hours=3)):
        report = desk.report()
    done(desk.resolve(report))
    desk.report()
    text = " ".join(re.sub("<[^>]+>", "", admin_as("moderator").get("/admin/").text).split())
    assert "Open cases 1 1 unclaimed" in text
    assert "Time to decision 3 h" in text
