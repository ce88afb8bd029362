from datetime import datetime
from typing import Any

import msgspec
from django import template
from django.utils.formats import date_format
from django.utils.html import format_html
from django.utils.timezone import localtime

from ledger.access import Principal
from ledger.admin import form_keys, links, names, references, time_zones
from ledger.api import codecs
from ledger.formats.ids import new_id

register = template.Library()
register.simple_tag(links.entity_url)
register.simple_tag(links.url_of)
register.simple_tag(links.actor_url)
register.filter("title_for", references.title_of)
register.filter(time_zones.exactly)
register.filter(links.web_link)


@register.filter
def name_for(actor_id: str, reader: Principal) -> str | None:
    """It costs a query, so a list gets its names from `names_of`."""
    return names.names_of([actor_id], reader).get(actor_id)


@register.filter
def as_json(value: Any) -> str:
    return msgspec.json.format(codecs.encode(value), indent=2).decode()


@register.filter
def shown(value: Any) -> Any:
    """Any value of a state or a payload, as people read it."""
    match value:
        case None | "" | []:
            return format_html('<span class="ml-quiet">{}</span>', "None")
        case bool():
            return "Yes" if value else "No"
        case datetime():
            return date_format(localtime(value), "DATETIME_FORMAT")
        case list() if all(isinstance(item, str) for item in value):
            return ", ".join(value)
        case dict() | list():
            return format_html('<code class="ml-text">{}</code>', as_json(value))
    return str(value)


@register.filter
def shown_beside(value: Any, other: Any) -> Any:
    """One of two values that differ, with enough detail to tell it from the other."""
    if value == other or shown(value) != shown(other):
        return shown(value)
    return time_zones.exactly(value, fraction=True) if isinstance(value, datetime) else as_json(value)


@register.filter
def short_id(text: str) -> str:
    """A long id by its end, since those made at about the same time all start alike."""
    return text if len(text) <= 16 else f"\N{HORIZONTAL ELLIPSIS}{text[-8:]}"


@register.simple_tag
def form_key() -> str:
    return format_html('<input type="hidden" name="{}" value="{}">', form_keys.FIELD, new_id())
