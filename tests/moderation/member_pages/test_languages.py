import gettext
import os
import re
import shutil
import subprocess
from html import unescape
from io import BytesIO

import pytest
from django.core.management import call_command

from ledger import reading
from ledger.recorder import record
from moderation.models import Action
from moderation.reasons import SENTENCES
from moderation.services import rules
from tests.support import privacy, uploads
from tests.support.accounts import refusal
from tests.support.facts import edit, item
from tests.support.members import page_url, profile, read, words
from tests.support.moderating import done, made
from tests.support.processes import ROOT

CATALOG = "config/locale/{}/LC_MESSAGES/django.{}"


def shipped(language):
    return gettext.GNUTranslations(BytesIO((ROOT / CATALOG.format(language, "mo")).read_bytes()))._catalog


@pytest.mark.skipif(not shutil.which("xgettext"), reason="needs GNU gettext")
def test_compiled_translations_match_their_sources_and_cover_every_marked_text(tmp_path, monkeypatch, settings):
    for package in ("config", "ledger", "moderation", "privacy", "attachments"):
        for path in (ROOT / package).rglob("*"):
            if path.suffix == ".po" or (
                path.suffix in (".py", ".html") and re.search("gettext|i18n", path.read_text())
            ):
                (copy := tmp_path / path.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, copy)
    monkeypatch.chdir(tmp_path)
    settings.LOCALE_PATHS = [tmp_path / "config/locale"]
    call_command("makemessages", all=True, no_obsolete=True, verbosity=0)
    for language in dict(settings.LANGUAGES).keys() - {"en"}:
        command = ["msgfmt", "--check-format", "--statistics", "-o", "-", CATALOG.format(language, "po")]
        compiled = subprocess.run(command, capture_output=True, check=True, env={"PATH": os.environ["PATH"]})
        assert re.fullmatch(rb"\d+ translated messages\.\n", compiled.stderr), "See Languages in docs/guides/members.md"
        fresh = gettext.GNUTranslations(BytesIO(compiled.stdout))._catalog
        assert fresh | {"": ""} == shipped(language) | {"": ""}, "Run `modledger compilemessages`"


def test_wording_counts_for_the_words_and_from_the_time_that_it_was_made(desk, api, admin_as):
    record(profile(language="de"))
    rules.save(id="ads", title="No adverts", text="Sell nothing.")
    wording, operator = {"rule": "ads", "language": "de", "title": "Keine Werbung"}, admin_as("operator")
    earlier = desk.act("warn", rule="ads")
    made(api("operator").post("rule-wordings/", wording | {"text": "Erste Fassung"}))
    first = desk.act("warn", rule="ads")
    operator.post("/admin/wordings/ads/", wording | {"text": "Zweite Fassung"})
    rules.save(id="ads", title="No adverts", text="Sell nothing.", category="scams_and_fraud")
    standard = "A moderator reviewed your post and found that it breaks the rule “No adverts”."
    desk.report()
    second = desk.act("warn", rule="ads", reason=standard)
    rules.save(id="ads", title="No adverts", text="Sell little.")
    reworded = desk.act("warn", rule="ads")
    expected = ["Sell nothing.", "Erste Fassung", "Zweite Fassung", "Sell little."]
    for decision, text in zip((earlier, first, second, reworded), expected, strict=True):
        assert text in read(page_url(desk, decision))
    assert "Verstoß gegen die Regel „Keine Werbung“" in read(page_url(desk, second))
    assert "the rule was reworded since" in words(operator.get("/admin/moderation/rule/ads/change/"))
    for field in ("rule", "language"):
        assert refusal(api("operator").post("rule-wordings/", wording | {"text": "x", field: "xx"}))[2] == field


def test_own_sentences_are_stored_as_codes(desk):
    reports = [desk.report(reporter) for reporter in ("u2", "u3")]
    done(desk.resolve(reports[0], "dismissed"))
    first, second = (desk.appeal(report, report["reporter_id"]) for report in reports)
    done(desk.judge(first))
    *_, settled = reading.history("appeal", second["id"])
    assert (settled.data.reason, settled.data.reason_code) == (None, "settled")
    link = done(desk.platform.post("page-links/", {"decision_id": reports[1]["id"]}))["page_url"]
    assert "Eine andere Beschwerde" in read(f"{link}&lang=de")
    desk.act()
    done(desk.resolve(reports[0], "dismissed", actions=["restore"], reason=SENTENCES["restored"]))
    (taken,) = reading.history("moderation_action", (restore := Action.objects.get(action="restore")).id)
    assert (taken.data.reason, taken.data.reason_code, restore.reason) == (None, "restored", SENTENCES["restored"])


def test_exports_page_is_in_the_members_language(desk):
    record(profile(language="de", email="a@b.example", bio="Hallo"), edit(), item())
    uploads.scanned()
    desk.report("u1", "p2")
    done(desk.judge(desk.appeal(desk.act())))
    done(desk.ann.post(f"suspensions/{desk.suspend()['id']}/revoke/", {"reason": "Genug"}))
    privacy.exported()
    page = privacy.contents(privacy.exported())["index.html"].decode()
    german = {text.casefold() for text in shipped("de").values()}
    labels = {unescape(text) for text in re.findall(r"<(?:dt|h1|h2)[^>]*>([^<]*)<", page)}
    assert {label for label in labels if label.casefold() not in german} == set()
    for part in (
        'lang="de"',
        "Beitrag p1, Fassung 2",
        "Sperre widerrufen",
        "Richtlinien der Community",
        "KI-Modell",
        "(1 Eintrag)",
    ):
        assert part in page


def test_page_of_an_ordered_decision_says_so_in_the_members_language(desk):
    order = {"authority": "A court", "country": "DE", "reference": "1", "kind": "act", "category": "violence"}
    received = made(desk.ann.post("orders/", order | {"target_type": "post", "target_id": "p1"}))
    done(desk.resolve(received, actions=["hide"], reason="An authority ordered us to act against your post."))
    page = read(page_url(desk, desk.read("actions/")[0]) + "&lang=de")
    assert all(part in page for part in ("Durch eine behördliche Anordnung.", "Maßnahmen angeordnet"))
