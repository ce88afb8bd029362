"""The report's files: the EU's sheets, the readable page, and the checkpoint that they were counted at."""

import csv
import io
import unicodedata
from collections.abc import Iterable
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from django.http import HttpResponse
from django.template.loader import render_to_string
from django.utils import translation

from moderation.transparency.report import by_category, by_indicator, labels, overview
from moderation.transparency.report.year import Year

SHEETS = {
    "1_summary.csv": by_indicator.summary,
    "2_categories_names.csv": by_category.names,
    "3_member_states_orders.csv": by_category.orders,
    "4_notices.csv": by_category.notices,
    "5_own_initiative_illegal.csv": by_category.own_initiative_illegal,
    "6_own_initiative_TC.csv": by_category.own_initiative_terms,
    "7_appeals_and_recidivism.csv": by_indicator.appeals,
    "8_automated_means.csv": by_indicator.automated_means,
    "9_human_resources.csv": by_indicator.human_resources,
    "10_AMAR.csv": by_indicator.active_recipients,
    "11_qualitative.csv": by_indicator.qualitative,
}
CHECKPOINT = "checkpoint.txt"


def of(year: Year) -> dict[str, bytes]:
    """By name. The same year and checkpoint give the same bytes."""
    # The page is for publishing, so it names no moderator.
    numbered = {who: f"Moderator {number}" for number, who in enumerate(overview.deciders(year), 1)}
    texts = [(title, year.texts[name]) for name, title in labels.QUALITATIVE.items() if name in year.texts]
    with translation.override("en"):
        shown = overview.page(year, numbered) | {"sheets": list(SHEETS), "texts": texts}
        page = render_to_string("transparency/index.html", shown)
    made = {name: _csv(sheet(year)) for name, sheet in SHEETS.items()}
    return {
        name: text.encode() for name, text in (made | {"index.html": page, CHECKPOINT: year.checkpoint.note}).items()
    }


def download(year: Year) -> HttpResponse:
    packed = io.BytesIO()
    with ZipFile(packed, "w") as archive:
        for name, content in of(year).items():
            entry = ZipInfo(name)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content, ZIP_DEFLATED)
    name = f"transparency-{year.number}-at-{year.checkpoint.size}.zip"
    return HttpResponse(
        packed.getvalue(), "application/zip", headers={"Content-Disposition": f'attachment; filename="{name}"'}
    )


def _csv(rows: Iterable[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, so an apostrophe goes before it."""
    if isinstance(value, float):
        return f"{value:f}".rstrip("0").rstrip(".")
    if isinstance(value, str) and unicodedata.normalize("NFKC", value.lstrip()[:1]) in ("=", "+", "-", "@"):
        return f"'{value}"
    return value
