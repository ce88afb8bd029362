"""An export's items as HTML for a person to read."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from django.utils.html import escape
from django.utils.text import capfirst

from ledger.member_export import Item

LABELS = {"at": "When", "created_at": "When", "body": "Text", "valid_from": "From", "valid_to": "Until"}


def card(item: Item, path: str | None) -> str:
    """Empty if the item has nothing to show. `path` is its file's, in the ZIP."""
    rows = _rows(item.fields if item.shown is None else item.shown, LABELS)
    if path:
        rows += f'<dt>File</dt><dd><a href="{quote(path)}" download>{escape(path)}</a></dd>'
    heading = f"<h3>{escape(item.heading)}</h3>" if item.heading else ""
    return f"<article>{heading}<dl>{rows}</dl></article>\n" if rows else ""


def _rows(fields: dict[str, Any], labels: dict[str, str]) -> str:
    return "".join(
        f"<dt>{escape(labels.get(name) or capfirst(name.replace('_', ' ')))}</dt><dd>{_in_words(value)}</dd>"
        for name, value in fields.items()
        if value is not None
    )


def _in_words(value: Any) -> str:
    if value in (None, "", [], {}):
        return "<small>Empty</small>"
    match value:
        case bool():
            return "Yes" if value else "No"
        case datetime():
            moment = value.astimezone(UTC)
            return f"{moment.day} {moment:%B %Y, %H:%M:%S} UTC"
        case dict():
            return f"<dl>{_rows(value, {})}</dl>"
        case list():
            return f"<ul>{''.join(f'<li>{_in_words(each)}</li>' for each in value)}</ul>"
    return escape(value)
