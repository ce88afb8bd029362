"""Search finds what members really write."""

import json
import time
from urllib.parse import urlencode

import pytest
from django.conf import settings
from psycopg.conninfo import conninfo_to_dict

from ledger import access
from ledger.integrity import installation
from moderation.content.search import searcher, text
from tests.support.database import sql
from tests.support.facts import post
from tests.support.processes import run
from tests.support.searching import delivered

# A query, and the excerpts of all the posts that it finds. Each post is its excerpt without the brackets.
FOUND = {
    "scammer": [
        *("a [scammer]", "“[scammer]”", "[scammer]\u2019s", "[scammer]\u02bcs", "[scammer]😡", "«[Scammers]»"),
        *("so—[scammer]…", "¡[SCAMMER]!", "_[scammer]_", "see\u00a0[scammer]", "[scam\u00admer]", "个[scammer]啊"),
        *("[𝐬𝐜𝐚𝐦𝐦𝐞𝐫]", "[ｓｃａｍｍｅｒ]"),  # noqa: RUF001
    ],
    "spam.example": [
        *("https://www.[spam.example]/x", "ann@[SPAM.example]", "([spam.example]:8080)"),
        "https://out.test/?to=https%3A%2F%2F[spam.example]%2Fx",
    ],
    "t.me": ["https://[t.me]/offers"],
    "velo": ["[vélo]", "[VÉLOS]", "le [ve\u0301lo]"],
    "łódź": ["[Lodz]", "[ŁÓDŹ]"],
    "strasse": ["[Straße]"],
    "诈骗": ["这是[诈骗]网站"],
    "网": ["这是诈骗[网]站"],
    "ｻｲﾄ": ["詐欺[サイト]です"],
    "사기꾼": ["그 [사기꾼]이 왔다"],
    "โกง": ["เขาขี้[โกง]มาก"],
    "мошенник": ["«[МОШЕННИК]»"],
    "οδος": ["[ΟΔΌΣ];"],
    "राम": ["[राम]।"],
    "محتال": ["هذا [مُحْتَال]،"],
    "🍆": ["look[🍆]"],
    "“frost in may”": ["[frost] in [May]"],
    "hail -“late hail” or sleet": ["[hail], late", "[sleet]"],
}
NEAR_MISSES = ["spam, for example", "nospam.example", "骗诈", "诈。骗", "रोम", "May frost", "late hail", "me"]


def excerpts(q):
    hits = searcher.search(by=access.RoleView(access.PLATFORM), q=q, limit=100).hits
    return sorted(hit.excerpt.replace("<mark>", "[").replace("</mark>", "]") for hit in hits)


def write(*bodies):
    delivered(*[post(f"p{n}", body) for n, body in enumerate(bodies)])


def misses():
    write(*{each.replace("[", "").replace("]", "") for shown in FOUND.values() for each in shown}, *NEAR_MISSES)
    wanted = {q: sorted(" ".join(each.split()) for each in shown) for q, shown in FOUND.items()}
    return {q: found for q in FOUND if (found := excerpts(q)) != wanted[q]}


def print_misses():
    installation.prepare()
    print(json.dumps([sql("SELECT datctype FROM pg_database WHERE datname = current_database()")[0][0], misses()]))


def test_words_are_found_in_any_script_beside_any_punctuation_and_shown_as_written():
    assert misses() == {}


@pytest.mark.parametrize("q", ["https://spam.example/x", "http://www.spam.example/x", "WWW.spam.example/x"])
def test_address_is_found_with_or_without_www(q):
    write("https://www.spam.example/x", "https://spam.example/x", "https://www.spam.example/y")
    assert excerpts(q) == ["https://[spam.example]/[x]", "https://www.[spam.example]/[x]"]


def test_same_words_are_found_in_a_database_with_another_locale(tmp_path):
    sql("CREATE DATABASE other TEMPLATE template0 LOCALE_PROVIDER libc LOCALE 'C.UTF-8'")
    try:
        server = conninfo_to_dict(settings.MODLEDGER_DATABASE_DSN)
        url = f"postgresql://{server['user']}@/other?{urlencode({'host': server['host']})}"
        script = f"from {__name__} import print_misses; print_misses()"
        done = run("shell", "--no-imports", "-c", script, DATABASE_URL=url, MODLEDGER_HOME=str(tmp_path))
    finally:
        sql("DROP DATABASE other WITH (FORCE)")
    assert json.loads(done.stdout or "null") == ["C.UTF-8", {}], done.stderr


@pytest.mark.parametrize(
    ("language", "body", "queries"),
    [("french", "mangées", ["manger", "mangees"]), ("russian", "новый", ["новая"]), ("simple", "The", ["the"])],
)
def test_language_stems_words_with_their_accents(settings, language, body, queries):
    settings.MODLEDGER_SEARCH_LANGUAGE = language
    write(body)
    assert [excerpts(q) for q in queries] == [[f"[{body}]"]] * len(queries)


def test_word_is_found_anywhere_in_a_long_text_without_spaces():
    filler = "".join(chr(0x4E00 + n % 3000) for n in range(text.UNSPACED_PART_CHARACTERS - 2))
    write(filler + "诈骗网站" + filler * 2 + "自行车")
    assert [f"[{q}]" in excerpts(q)[0] for q in ("诈骗网站", "自行车")] == [True, True]


def test_long_posts_excerpt_shows_each_word_asked_for():
    write("Start. " + "gears " * 100 + "a Saddle here " + "wheels " * 100 + "the pedals. " + "tyres " * 100)
    (excerpt,) = excerpts("saddle pedal")
    first, second = excerpt.split(" … ")
    assert ("gears a [Saddle] here wheels" in first, "wheels the [pedals]. tyres" in second) == (True, True)
    assert len(excerpt) < 400


def test_text_of_ligatures_that_stand_for_sentences_fits_the_index():
    write(".".join(f"{n}" + "\ufdfa" * 20 for n in range(2000)) + " end")
    assert len(excerpts("end")) == 1


@pytest.mark.parametrize("piece", ["a.", "é", "\u0301", "中", "ก\u0e49", "%2F", "😡\u200d"], ids=ascii)
def test_indexing_and_finding_take_time_in_proportion_to_the_text(piece):
    def seconds(count):
        started = time.process_time()
        delivered(post(f"p{count}", piece * count + f" end{count}"))
        assert len(excerpts(f"end{count}")) == 1
        return time.process_time() - started

    assert seconds(140_000) < 30 * seconds(14_000)
