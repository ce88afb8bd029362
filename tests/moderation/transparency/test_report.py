import csv
import io
from datetime import UTC, datetime, timedelta
from functools import partial
from zipfile import ZipFile

import pytest
from django.core.management import CommandError

from ledger.log.relay import seal
from ledger.recorder import record
from ledger.runtime import context
from moderation.external.services import record_decision
from moderation.services import actions, appeals, cases, orders, reporters, reports, rules, suspensions
from moderation.transparency.report import services
from tests.support.accounts import refusal, staff_with
from tests.support.background import drift, run_jobs
from tests.support.database import sql
from tests.support.facts import item, member, post, shared_data, thread
from tests.support.moderating import done, made
from tests.support.operations import archive_all, command, erase

FRAUD, SPEECH = "STATEMENT_CATEGORY_SCAMS_AND_FRAUD", "STATEMENT_CATEGORY_ILLEGAL_OR_HARMFUL_SPEECH"


def at(month, hours, service, by="staff:ann", year=2025, **arguments):
    """Call a service some hours into a month."""
    moment = datetime(year, month, 1, tzinfo=UTC) + timedelta(hours=hours)
    with context.as_of(moment), context.acting(actor_id=by):
        return service(**arguments, **({"occurred_at": moment} if service is reports.file_report else {}))


def report(month, hours, target, reporter, source="notice", **more):
    about = {"target_type": "post", "target_id": target, "reporter_id": reporter, "reason": "Look", "source": source}
    return at(month, hours, reports.file_report, **about, **more)


def resolve(month, hours, opener, *measures, **more):
    resolution = "upheld" if measures else "dismissed"
    return at(
        month,
        hours,
        cases.resolve,
        case_id=opener.case_id,
        resolution=resolution,
        measures=measures,
        reason="Seen",
        **more,
    )


def act(month, hours, action, target, target_type="post", **more):
    return at(
        month,
        hours,
        actions.take_action,
        action=action,
        target_type=target_type,
        target_id=target,
        reason="Seen",
        **more,
    )


def appeal(month, hours, decision, appellant, outcome=None, after=0):
    filed = at(month, hours, appeals.file_appeal, decision_id=decision.id, appellant_id=appellant, statement="No")
    if outcome:
        at(month, hours + after, appeals.decide_appeal, by="staff:cy", appeal_id=filed.id, outcome=outcome, reason="So")
    return filed


def small_year():
    """Gives the appeal that is still pending."""
    old = {"occurred_at": "2024-01-01T00:00:00Z"}
    record(
        *(member(f"u{n}", **old) for n in range(1, 6)),
        thread(**old),
        item(**old),
        *(post(f"p{n}", **old) for n in range(12)),
    )
    rules.save(
        id="fraud",
        title="Fraud",
        text="No",
        ground="law",
        reference="263",
        category="scams_and_fraud",
        keyword="phishing",
    )
    rules.save(id="spam", title="=Spam<b>", text="No")
    rules.save(id="decree", title="Decree", text="No", ground="law", reference="1")
    reporters.trust(user_id="u3", name="Watch")
    # The years on either side count for nothing.
    act(12, 743.9, "hide", "p0", year=2024)
    act(1, 0, "warn", "p0", year=2026)
    # Two notices on one post wait 10 and 6 hours for one hide. A trusted flagger's waits 1, for software.
    first = report(1, 0, "p1", "u2", category="scams_and_fraud")
    report(1, 4, "p1", "u4", category="scams_and_fraud")
    resolve(1, 10, first, "hide", rule="fraud")
    resolve(2, 1, report(2, 0, "p2", "u3", category="illegal_or_harmful_speech"), "hide", rule="spam", automated=True)
    # A notice is dismissed, its notifier wins an appeal in 20 hours, and the post is hidden 30 hours after the notice.
    resolve(3, 2, dismissed := report(3, 0, "p3", "u2"))
    appeal(3, 5, dismissed, "u2", "overturned", after=20)
    resolve(3, 30, dismissed, "hide", rule="spam")
    # A member's ordinary report is no notice, so what follows it is on our own initiative.
    resolve(4, 4, report(4, 0, "p4", "u2", source="report"), "hide", "warn", rule="spam", by="staff:ben")
    appeal(5, 1, act(5, 0, "hide", "p5", rule="spam", automated=True), "u1", "overturned", after=2)
    act(5, 0, "hide", "l1", "content.item", rule="fraud", automated=True)
    act(6, 0, "hide", "p6", rule="decree", by="staff:ben")
    act(6, 1, "restore", "p6")
    act(6, 0, "lock", "t1", "thread")
    appeal(7, 1, at(7, 0, suspensions.suspend, user_id="u5", reason="Again", rule="fraud"), "u5", "upheld", after=5)
    mute = at(8, 0, reporters.mute, user_id="u4", reason="Unfounded")
    record_decision(
        external_id="x",
        rule="Ada again",
        action="hide",
        target_type="post",
        target_id="p7",
        decided_at=datetime(2025, 9, 1, tzinfo=UTC),
    )
    # An order to act takes effect in 3 hours, and one for information is answered in 48.
    receive = partial(orders.receive, by=staff_with("moderator"), authority="Court", reference="1", target_type="post")
    greek = at(10, 0, receive, country="GR", kind="act", target_id="p8", category="violence")
    orders.amend(order_id=greek.id, category="scams_and_fraud")
    act(10, 3, "hide", "p8", rule="fraud")
    at(10, 9, orders.complete, order_id=greek.id)
    german = at(11, 0, receive, country="DE", kind="inform", target_id="p9", category="not_specified_notice")
    at(11, 48, orders.complete, order_id=german.id)
    # A rule's later category does not move its earlier decisions.
    rules.save(id="spam", title="Adverts", text="No", category="consumer_information")
    services.write(year=2025, provider="Bikes Ltd", service="@bikes", summary=' =1+1, "so"\n<script>', disputes=0)
    return appeal(8, 1, appeals.contested(mute.moderation_action_id), "u4")


def written(folder, *more, year=2025):
    command("transparency_report", "--year", year, *more, folder)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def rows(content):
    return list(csv.reader(io.StringIO(content.decode(), newline="")))


def counted(sheet, first, last):
    """The rows that count anything: each code, with its figures."""
    return [(row[3], ",".join(row[first:last])) for row in sheet[1:] if set(row[first:last]) - {"", "0"}]


def test_small_year_gives_the_figures_worked_out_beforehand_and_gives_them_again_whatever_happens_later(tmp_path):
    pending = small_year()
    files = written(tmp_path / "first")
    sheets = {int(name.split("_")[0]): rows(content) for name, content in files.items() if name.endswith(".csv")}

    to_act, to_inform = "1,1,,3,0,,", "0,0,,,1,,48"
    by_state = {
        scope: counted([None, *(row for row in sheets[3] if row[5] == scope)], 6, 13)
        for scope in ("TOTAL", "EL", "DE", "FR")
    }
    fraud, unspecified = (
        [(FRAUD, to_act), ("KEYWORD_OTHER", to_act)],
        [("STATEMENT_CATEGORY_NOT_SPECIFIED_ORDER", to_inform)],
    )
    assert by_state == {
        "TOTAL": [("TOTAL", "1,1,,3,1,,48"), *fraud, *unspecified],
        "EL": [("TOTAL", to_act), *fraud],
        "DE": [("TOTAL", to_inform), *unspecified],
        "FR": [],
    }
    assert counted(sheets[4], 5, 15) == [
        ("TOTAL", "4,1,4,1,8,1,1,0,2,1"),
        *((code, "1,1,1,1,1,1,0,0,1,1") for code in (SPEECH, "KEYWORD_OTHER")),
        *((code, "2,0,2,0,8,,1,0,0,0") for code in (FRAUD, "KEYWORD_OTHER")),
        ("STATEMENT_CATEGORY_NOT_SPECIFIED_NOTICE", "1,0,1,0,30,,0,0,1,0"),
    ]
    assert counted(sheets[5], 5, 21) == [
        (code, "2,1,,1,,,0,,,,,,0,,1,") for code in ("TOTAL", FRAUD, "KEYWORD_PHISHING")
    ]
    terms = ("TOTAL", "STATEMENT_CATEGORY_OTHER_VIOLATION_TC", "KEYWORD_OTHER")
    assert counted(sheets[6], 5, 21) == [(code, "6,1,,4,,,1,,,,,,1,,0,") for code in terms]
    assert sheets[6][-1][4] == "'=Spam<b>; Community guidelines; Decree; No rule recorded"
    assert sheets[6][-1][21].count(": 1.") == 2
    assert [row[6] for row in sheets[7][1:]] == ",".join(
        [
            "4,1,,2,5,1,1",  # All complaints, the undecided one, and the restriction that followed one.
            *("1,0,,1,2", "1,0,,0,", "1,1,,0,5", ",,,,"),  # Visibility, the service, the account, money.
            *("1,0,,1,20", "0,0,,0,"),  # Notices, and trusted flaggers' notices.
            *("0,,,,,,", "1,1,"),  # Disputes, and suspensions for misuse.
        ]
    ).split(",")
    assert ",".join(row[6] for row in sheets[8][1:21]) == "3,9,,0.6667,,2,6,,0.5,,1,3,,1,,1,0,,1,"
    assert sheets[11][1][1:] == ["'@bikes", "2025-01-01/2025-12-31", sheets[11][1][3], '\' =1+1, "so"\n<script>']
    page = files["index.html"].decode()
    assert [each for each in ("<script", "<b>", "staff:", "Ada", "http") if each in page] == []
    assert files["checkpoint.txt"].decode().split("\n")[2] in page

    at(9, 0, appeals.decide_appeal, by="staff:cy", appeal_id=pending.id, outcome="overturned", reason="So")
    act(12, 0, "hide", "p10")
    services.write(year=2025, provider="Another")
    for erased in ("u1", "u2", "u3"):
        erase(erased)
    assert written(tmp_path / "later")["7_appeals_and_recidivism.csv"] != files["7_appeals_and_recidivism.csv"]
    assert not drift()
    archive_all()
    assert sql("SELECT count(*) FROM ledger_events WHERE event_type = 'report.created'") == [(0,)]
    assert written(tmp_path / "again", "--checkpoint", tmp_path / "first/checkpoint.txt") == files


def test_page_gives_volume_time_and_reversals_by_rule_content_and_moderator(admin_as):
    small_year()
    page = admin_as("moderator").get("/admin/transparency-report/?year=2025")
    tables = {
        by: [(line.name, line.decisions, line.median_hours, line.reversal_percent) for line in lines]
        for by, lines in page.context["tables"].items()
    }
    assert tables == {
        "rule": [
            ("=Spam<b>", 5, 4, 20),
            ("Fraud", 4, 6.5, 0),
            ("Community guidelines", 2, None, 0),
            ("Decree", 1, None, 100),
            ("No rule recorded", 1, None, 0),
        ],
        "kind of content": [
            ("Post", 9, 4, 22.2),
            ("Member", 2, None, 0),
            ("Listing", 1, None, 0),
            ("Thread", 1, None, 0),
        ],
        "moderator": [
            ("staff:ann", 6, 10, 0),
            ("Software", 3, 1, 33.3),
            ("staff:ben", 3, 4, 33.3),
            ("Decided elsewhere", 1, None, 0),
        ],
    }
    reported, decided, hours = ([value for _, value, _ in bars] for _, bars in page.context["charts"])
    assert (reported[:5], decided[3:6], hours[:5]) == ([2, 1, 1, 1, None], [2, 2, 2], [10, 1, 2, 4, None])
    assert "=Spam&lt;b&gt;" in page.text


def test_sheets_match_the_commissions_templates_to_the_letter(tmp_path):
    templates, files = list(shared_data("dsa/templates").glob("*.csv")), written(tmp_path)
    assert {path.name for path in templates} == set(files) - {"index.html", "checkpoint.txt"}
    for path in templates:
        theirs, ours = rows(path.read_bytes()), rows(files[path.name])
        assert ours[0] == theirs[0]
        if path.name.startswith("3_"):
            # The template has one block for all the states. It lacks a row of the total's, which we keep.
            assert len(ours) == 1 + 91 * 28
            ours = [row for row in ours if (row[3], row[5]) != ("KEYWORD_CHILD_SEXUAL_ABUSE_MATERIAL_DEEPFAKE", "AT")]
            ours = [[*row[:5], row[5].replace("AT", "AT, […], SE"), *row[6:]] for row in ours[:182]]
        fixed = [
            n for n, name in enumerate(theirs[0]) if name.startswith(("Applic", "Categ", "Section", "Indic", "Scope"))
        ]
        assert [[row[n] for n in fixed] for row in ours] == [[row[n] for n in fixed] for row in theirs], path.name
        assert {len(row) for row in ours} == {len(theirs[0])}


def test_texts_from_the_admin_reach_the_job_whose_download_is_what_the_command_writes(desk, api, admin_as, tmp_path):
    year, browser = datetime.now(UTC).year, admin_as("operator")
    desk.act()
    form = f"/admin/transparency-report/{year}/texts/"
    assert browser.post(form, {"year": year, "provider": "Bikes Ltd", "published_on": "2030-02-01"}).status_code == 302
    assert "Bikes Ltd" in browser.get(form).text
    job = made(desk.ann.post("transparency/reports/", {"year": year}), 202)
    assert desk.ann.get(f"transparency/reports/{job['id']}/download/").status_code == 409
    run_jobs()
    result = done(desk.ann.get(f"jobs/{job['id']}/"))["result"]
    unfinished, unwritten = result["gaps"]
    assert (result["totals"]["restrictions"], "not over" in unfinished, "safeguards" in unwritten) == (1, True, True)
    packed = api("auditor").get(result["download"]).content
    archive = ZipFile(io.BytesIO(packed))
    assert [row[3] for row in rows(archive.read("1_summary.csv"))[1:3]] == ["Bikes Ltd", "2030-02-01"]
    link = f"/admin/transparency-report/{year}/{result['tree_size']}/"
    assert link in browser.get("/admin/transparency-report/").text
    assert link in browser.get(f"/admin/jobs/job/{job['id']}/change/").text
    assert browser.get(link).content == packed
    (kept := tmp_path / "kept").write_text(result["checkpoint"])
    assert written(tmp_path / "out", "--checkpoint", kept, year=year) == {
        name: archive.read(name) for name in archive.namelist()
    }


def test_wrong_year_checkpoint_or_figure_is_refused(api, tmp_path):
    operator = api("operator")
    for path, field, value in (
        ("reports", "year", 25),
        ("reports", "year", 9999),
        ("reports", "tree_size", 10**6),
        ("years", "disputes_share_implemented", 50),
        ("years", "disputes_median_hours", "nan"),
    ):
        assert refusal(operator.post(f"transparency/{path}/", {"year": 2025, field: value}))[2] == field
    origin, size, _, *rest = written(tmp_path)["checkpoint.txt"].decode().split("\n")
    (tmp_path / "other").write_text("\n".join([origin, size, "A" * 43 + "=", *rest]))
    with pytest.raises(CommandError, match="not of this ledger's history"):
        written(tmp_path, "--checkpoint", tmp_path / "other")


def test_software_that_is_told_detects_nothing_and_a_refused_order_takes_no_effect():
    record(member("u1"), member("u2"), thread(), *(post(f"p{n}") for n in range(3)))
    resolve(1, 1, report(1, 0, "p0", "u2", source="report"), "hide", automated=True)
    resolve(2, 1, report(2, 0, "p1", "u2"), automated=True)
    about = {"authority": "Court", "reference": "1", "target_type": "post", "target_id": "p2", "category": "violence"}
    refused = at(3, 0, partial(orders.receive, by=staff_with("moderator"), country="DE", kind="act", **about))
    at(3, 5, orders.complete, order_id=refused.id)
    seal()

    year = services.so_far(2025)
    assert [(one.automated, one.detected) for one in year.measures] == [(True, False)]
    assert [one.closed_by_software for one in year.notices] == [True]
    assert [one.effect_at for one in year.orders] == [None]


def test_outcomes_cannot_outnumber_the_disputes(api):
    operator, texts = api("operator"), {"year": 2025, "disputes_upheld": 2, "disputes_reversed": 1}
    assert refusal(operator.post("transparency/years/", texts | {"disputes": 2}))[::2] == (400, "disputes")
    assert operator.post("transparency/years/", texts | {"disputes": 3}).status_code < 300
