import io
import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st

from ledger.errors import Invalid
from moderation.external import dates, rows, services
from moderation.external.decisions import ExternalDecision
from moderation.models import Action, Suspension
from tests.bad_input.test_files import damaged
from tests.support.database import count_events
from tests.support.operations import command

HEADER = "external_id,action,target_type,target_id,decided_at,ends_at,reason\n"
CSV = HEADER + '1,suspend,user,007,2019-03-01T10:00:00Z,2019-03-08,"Café, ""spam""\nagain"\n'
FIELDS = {"external_id": "1", "action": "suspend", "target_type": "user", "target_id": "007"}
FIELDS |= {"decided_at": "2019-03-01T10:00:00Z", "ends_at": "2019-03-08T00:00:00Z", "reason": 'Café, "spam"\nagain'}
BERLIN = ZoneInfo("Europe/Berlin")


def read(content, **options):
    return [row.decision for row in rows.read(io.BytesIO(content), rows.Options(**options))]


def delimited(delimiter):
    return CSV.replace(",", delimiter).replace(f"Café{delimiter}", "Café,")


def test_file_reads_the_same_however_it_was_saved():
    saved = [
        CSV.encode(),
        CSV.encode("utf-8-sig"),
        CSV.replace("\n", "\r\n").encode(),
        CSV.replace("\n", "\r").encode(),
        delimited(";").encode(),
        delimited("\t").encode("utf-16"),
        f"sep=;\nBans, 2019;;\n\n{delimited(';')};;;;;;\n\n".encode(),
        CSV.replace("external_id,action", " External ID , ACTION").replace("suspend,user", "Suspend, User ").encode(),
        (CSV + HEADER).encode(),
        f"\n{json.dumps(FIELDS | {'external_id': 1, 'rule': None})}\r\n\r\n".encode("utf-8-sig"),
    ]
    expected = [ExternalDecision(**FIELDS).checked()]
    assert list(map(read, saved)) == [expected] * len(saved)
    assert read(CSV.encode("cp1252"), encoding="cp1252") == expected
    assert read(json.dumps(FIELDS | {"name": "Ann"}).encode(), ignore_other_columns=True) == expected


def test_file_that_cannot_be_read_says_why():
    for content, says in [
        (b"", "header"),
        (CSV.encode("cp1252"), "--encoding"),
        (CSV.replace("ends_at", "expires").encode(), "other columns: expires"),
        (CSV.replace("target_id", "member").encode(), "no column target_id"),
        (CSV.replace("reason", "Ends at").encode(), "ends_at twice"),
        (b"x" * 2**21, "Line 1 is too long"),
    ]:
        with pytest.raises(Invalid, match=says):
            read(content)


def ban(end, start="2015-03-01", **options):
    return read(f"{HEADER}1,suspend,user,u1,{start},{end},Rude".encode(), **options)[0]


def test_row_that_could_be_misread_is_refused_with_its_cause():
    start, unheaded = "1,suspend,user,u1,2019-03-01", HEADER.replace("ends_at", "")
    for content, says in [
        (f"{unheaded}{start},2019-03-08,Rude", "column 6, which has no heading"),
        (f"{HEADER.strip()},\n{start},,Rude,2019-03-08", "column 8, which has no heading"),
        (HEADER + start, "fewer cells"),
        (f"{HEADER}{start},", "fewer cells"),
        *(
            (f"{HEADER}1,warn,user,{error},2019-03-01", "target_id: Is a spreadsheet's error")
            for error in ("#N/A", "#REF!", "#DIV/0!", "#NAME?", "#NV", "#¡VALOR!", "#####", "Err:502")
        ),
        (json.dumps(FIELDS | {"external_id": "#N/A"}), "external_id: Is a spreadsheet's error"),
        (f"{HEADER}1,warn,user,u1,13/02/2019\n2,warn,user,u1,02/14/2019", "month-first, but an earlier date is day-"),
        (f"{HEADER}1,suspend,user,u1,02/14/2019,15/02/2019,", "day-first, but an earlier date is month-"),
    ]:
        assert says in str(read(content.encode())[-1])
    for end in (86400, 43200, 44640, 7, 604800, 2592000000):
        assert "May be a duration" in str(ban(end))
    assert "May be a duration" in str(ban(86400, start=43525))
    assert [ban(43532, start=43525).ends_at, ban(1552003200).ends_at] == [datetime(2019, 3, 8, tzinfo=UTC)] * 2
    assert read(f"{unheaded}{start},x,Rude".encode(), ignore_other_columns=True)[0].ends_at is None
    assert read(f",{HEADER}0,{start.replace('u1', '#ann')},,Rude".encode())[0].target_id == "#ann"


def test_end_that_means_never_is_no_end():
    for end in ("9999-12-31 23:59:59", "12/31/9999", "0000-00-00 00:00:00", 0, -1, "infinity", "Never", 2958465, ""):
        assert [ban(end).ends_at, ban(end, time_zone="America/New_York").ends_at] == [None, None]
    assert ExternalDecision(**FIELDS | {"ends_at": "9999-12-31T00:00:00Z"}).checked().ends_at is None
    assert ban("2019-03-08T10:00:00.9999Z").ends_at == datetime(2019, 3, 8, 10, 0, 0, 999900, tzinfo=UTC)


def test_stray_quote_spoils_only_its_own_row():
    reasons = ['"Idiot" he said', "Rude", '"Open', "Rude", '"Two\nlines"', '"Open', 'A 5"', '"Open', "Rude"]
    content = HEADER + "".join(f"{n},warn,user,u1,2019-03-01,,{reason}\n" for n, reason in enumerate(reasons))
    found = dict(rows.read(io.BytesIO(content.encode()), rows.Options()))
    assert [str(found.pop(line))[:11] for line in (2, 4, 8, 10)] == ["Has a quote"] * 4
    assert {line: one.reason for line, one in found.items()} == {3: "Rude", 5: "Rude", 6: "Two\nlines", 11: "Rude"}


@given(damaged(CSV.encode()) | damaged(json.dumps(FIELDS).encode()), st.sampled_from([None, "Europe/Berlin"]))
def test_damaged_file_is_read_or_refused_and_no_message_quotes_its_text(content, zone):
    try:
        found = read(content, time_zone=zone)
    except Invalid as error:
        found = [error]
    assert not [one for one in found if isinstance(one, Invalid) and "spam" in one.message]


def test_dates_are_read_as_spreadsheets_and_databases_write_them():
    moment = datetime(2019, 3, 1, 13, 30, tzinfo=UTC)
    for order, zone, spellings in [
        (None, None, ["2019-03-01T13:30:00Z", "2019-03-01 14:30:00+01", "2019/3/1 13:30 UTC", 1551447000]),
        (None, None, ["Fri, 01 Mar 2019 08:30:00 -0500", "March 1st, 2019 at 1:30 pm GMT", "1551447000000"]),
        (None, BERLIN, ["2019-03-01 14:30", "43525.6041666667", "43525,6041666667", "1-Mar-19 14:30 CET"]),
        ("day-first", BERLIN, ["01/03/2019 14:30", "1.3.19 14:30:00", "1.3.2019 um 14:30 Uhr", "2019-03-01 14:30"]),
        ("month-first", BERLIN, ["3/1/2019 2:30 PM", "03-01-19 14:30"]),
    ]:
        assert [dates.read(text, order=order, zone=zone) for text in spellings] == [moment] * len(spellings)
    for text in ("25/03/2019", "3/25/2019", "43549", "20190325", "25 March 2019"):
        assert dates.read(text, order=None, zone=None) == datetime(2019, 3, 25, tzinfo=UTC)
        assert dates.read(text, order=None, zone=BERLIN) == datetime(2019, 3, 24, 23, tzinfo=UTC)


def test_ambiguous_date_is_refused_with_what_settles_it():
    for text, order, zone, says in [
        ("01/03/2019", None, None, r"--date-order to day-first \(1 March 2019\) or month-first \(3 January 2019\)"),
        ("25/03/19", None, None, "--date-order .* year-first"),
        ("25/03/2019", "month-first", None, "cannot be month-first"),
        ("2019-03-01 14:30", None, None, "no zone.*--time-zone"),
        ("43525.5", None, None, "no zone.*--time-zone"),
        ("2019-03-01 14:30 CST", None, None, "abbreviation.*--time-zone"),
        ("2019-03-01 14:30 CST", None, BERLIN, "followed by CST.*abbreviation CET"),
        ("9999-12-31 23:59:59-05", None, None, "too far"),
        ("2019-10-27 02:30", None, BERLIN, r"Add \+0200 or \+0100"),
        *((text, None, None, "not a date") for text in ("2019", "201911", "March 2019", "31/02/2019", True, "####")),
    ]:
        with pytest.raises(Invalid, match=says):
            dates.read(text, order=order, zone=zone)


def test_import_records_each_decision_once_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(services, "BATCH", 2)
    lines = ["a,unsuspend,user,u1,02/01/2020", "b,hide,post,p1,02/01/2019", "c,suspend,user,u1,02/01/2019,never"]
    (file := tmp_path / "bans.csv").write_text(HEADER.replace("reason", "Notes") + "\n".join([*lines, lines[0]]))
    before, arguments = count_events(), ("import_decisions", file, "--date-order", "day-first")
    checked = command(*arguments, "--check")
    assert ("Found 3 new decisions; 1 was already there." in checked, count_events()) == (True, before)
    assert command(*arguments) == checked.replace("Found", "Imported").replace("Nothing was recorded.\n", "")
    assert Suspension.objects.get().revoked_at == datetime(2020, 1, 2, tzinfo=UTC)
    assert (
        command(*arguments) == "Imported 0 new decisions; 4 were already there.\nThese columns are not read: Notes.\n"
    )


def test_check_warns_of_text_that_no_erasure_reaches(tmp_path):
    (file := tmp_path / "hides.csv").write_text(HEADER + "1,hide,post,p9,2019-01-01,,Rude\n2,hide,post,p8,2019-01-01")
    assert "Warning: 1 decision has a reason" in command("import_decisions", file, "--check")


def test_every_bad_row_is_reported_and_nothing_is_recorded_unless_asked(tmp_path):
    services.record_decision(**FIELDS)
    lines = ["2,warn,user,u1,2019-01-01", "1,warn,user,u1,2019-01-01", "", "2,warn,user,u2,2019-01-01", "3,ban"]
    lines += ["4,warn,user,1.09E+17,2019-01-01", "5,warn,user,u1,2019-01-01,,Rude, twice", "6,warn,user,u1,Secret"]
    (file := tmp_path / "bans.csv").write_text(HEADER + "\n".join(lines))
    for arguments in (["--check"], []):
        with pytest.raises(CommandError, match="Nothing was recorded"):
            call_command("import_decisions", file, *arguments, stdout=io.StringIO(), stderr=(said := io.StringIO()))
        assert [line.split(": ")[:2] for line in said.getvalue().splitlines()] == [
            ["Line 3", "external_id"],
            ["Line 5", "external_id"],
            ["Line 6", "target_type"],
            ["Line 7", "target_id"],
            ["Line 8", "Has more cells than the header. Put quotes around text with a ','."],
            ["Line 9", "decided_at"],
        ]
        assert ("Secret" in said.getvalue(), Action.objects.count()) == (False, 0)
    assert "6 rows are bad, and left out" in command("import_decisions", file, "--skip-bad-rows")
    assert Action.objects.get().external_id == "2"
