"""An export's items as HTML for a person to read."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from django.utils.formats import date_format
from django.utils.html import escape
from django.utils.text import capfirst
from django.utils.translation import gettext

from ledger.member_export import Item

LABELS = {"at": "When", "created_at": "When", "body": "Text", "valid_from": "From", "valid_to": "Until"}
# Fields whose values are the ledger's own words.
CODED = ("status", "resolution", "scan_status")


def card(item: Item, paths: dict[str, str]) -> str:
    """Empty if the item has nothing to show. `paths` are those of its file and its proof, in the ZIP."""
    rows = _rows(item.fields if item.shown is None else item.shown, LABELS)
    for name, path in paths.items():
        label = gettext("File") if name == "file" else gettext("Proof")
        rows += f'<dt>{label}</dt><dd><a href="{quote(path)}" download>{escape(path)}</a></dd>'
    heading = f"<h3>{escape(item.heading)}</h3>" if item.heading else ""
    return f"<article>{heading}<dl>{rows}</dl></article>\n" if rows else ""


def _rows(fields: dict[str, Any], labels: dict[str, str]) -> str:
    return "".join(
        f"<dt>{escape(gettext(labels.get(name) or capfirst(name.replace('_', ' '))))}</dt>"
        f"<dd>{_in_words(gettext(value) if labels and name in CODED else value)}</dd>"
        for name, value in fields.items()
        if value is not None
    )


def _in_words(value: Any) -> str:
    if value in (None, "", [], {}):
        return "<small>{}</small>".format(gettext("Empty"))
    match value:
        case bool():
            return gettext("Yes") if value else gettext("No")
        case datetime():
            return date_format(value.astimezone(UTC), gettext("j F Y, H:i:s T"))
        case dict():
            return f"<dl>{_rows(value, {})}</dl>"
        case list():
            return f"<ul>{''.join(f'<li>{_in_words(each)}</li>' for each in value)}</ul>"
    return escape(value)
