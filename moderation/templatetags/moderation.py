from datetime import datetime, timedelta

from django import template
from django.contrib.admin.utils import quote
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.text import Truncator

from moderation import categories
from moderation.connectors import queries as enforcements
from moderation.models import Case
from moderation.queries import targets

register = template.Library()

TONES = {
    "live": "good",
    "braked": "bad",
    "upheld": "good",
    "overturned": "warning",
    "pending": "warning",
    "active": "bad",
    "open": "warning",
    "overdue": "bad",
    "enforced": "good",
    "failed": "bad",
    "manual": "warning",
}
URGENCIES = {"order": "order", "trusted_flagger": "trusted flagger", "danger": "danger"}


@register.filter
def brief(span: timedelta) -> str:
    minutes = max(0, span // timedelta(minutes=1))
    if minutes < 60:
        return f"{minutes} min"
    if span.days >= 730:
        return f"{span.days // 365} years"
    return f"{minutes // 60} h" if minutes < 48 * 60 else f"{span.days} days"


@register.filter
def age(moment: datetime) -> SafeString:
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        moment.isoformat(),
        f"{timezone.localtime(moment):%Y-%m-%d %H:%M %Z}",
        brief(timezone.now() - moment),
    )


@register.filter
def excerpt(text: str | None, length: int = 160) -> str:
    if text is None:
        return format_html('<span class="ml-erased">{}</span>', "erased")
    return Truncator(" ".join(text[: 4 * length].split())).chars(length) or "(empty)"


@register.filter
def noun(target_type: str) -> str:
    return targets.NOUNS.get(target_type, target_type)


@register.filter
def category(code: str) -> str:
    return str(categories.CATEGORIES.get(code, code))


@register.filter
def urgency(case: Case) -> SafeString:
    causes = ([label] for cause, label in URGENCIES.items() if cause in case.urgency and not case.resolved_at)
    return format_html_join(" ", '<span class="ml-badge bad">{}</span>', causes)


@register.filter
def badge(status: str) -> SafeString:
    return format_html('<span class="ml-badge {}">{}</span>', TONES.get(status, ""), status)


@register.filter
def enforcement(decision: enforcements.Decision) -> str:
    return badge(status) if (status := enforcements.status_of(decision)) else ""


@register.simple_tag
def step_url(name: str, *ids: str) -> str:
    """The address of one of moderation's pages. An id may hold any character."""
    return reverse(f"admin:moderation_{name}", args=[quote(part) for part in ids])
