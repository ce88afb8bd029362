"""A rehearsal's page. Its job holds only ids, so the examples' text is read when it is shown."""

from collections import Counter
from datetime import date, datetime, timedelta
from math import ceil
from typing import Any

from django import template

from ledger import entities, registry
from ledger.access import Principal
from ledger.jobs.models import Job
from moderation.automation import findings, past, sentences
from moderation.automation.models import Automation
from moderation.queries import targets

register = template.Library()
MOST_BARS, FEWEST_BARS = 60, 14
HEADINGS = {
    "undecided": "It matched, and nobody decided",
    "dismissed": "It matched, and moderators let it stand",
    "upheld": "It matched, and moderators acted",
    "missed": "Moderators acted, and it did not match",
    "added": "Only this version matches",
    "dropped": "Only the other version matches",
}


@register.inclusion_tag("automation/rehearsal.html")
def rehearsal(job: Job, reader: Principal) -> dict[str, Any]:
    version = job.params["version"]
    automation = entities.found(past.automation_at(job.params["automation_id"], version), Automation)
    examples = [
        (heading, _shown(automation, job.result["examples"].get(name, []), reader))
        for name, heading in HEADINGS.items()
    ]
    return {
        "job": job,
        "automation": automation,
        "sentence": sentences.of(automation),
        "period": {end: datetime.fromisoformat(job.params[end]) for end in ("from", "to") if job.params.get(end)},
        "chart": _chart(job.result["days"]),
        "examples": [(heading, some) for heading, some in examples if some],
    }


def _shown(automation: Automation, examples: list[dict[str, Any]], reader: Principal) -> list[tuple[Any, ...]]:
    """Each one's type, id and text, and what was found in it. Without what has been erased since."""
    versions = {
        (one["target_type"], one["target_id"]): one["target_version"]
        for one in examples
        if reader.has_perm(registry.read_permission(one["target_type"]))
    }
    if not versions:
        return []
    texts, found = targets.excerpts(versions, length=800), findings.quotes(automation, versions, reader)
    return [
        (*name, text, found.get(name)) for name in versions if name in texts and (text := texts[name].text) is not None
    ]


def _chart(days: dict[str, int]) -> dict[str, Any] | None:
    if not days:
        return None
    last = date.fromisoformat(max(days))
    span = max((last - date.fromisoformat(min(days))).days + 1, min(FEWEST_BARS, last.toordinal()))
    first, width, counts = last - timedelta(span - 1), ceil(span / MOST_BARS), Counter[int]()
    for day, count in days.items():
        counts[(date.fromisoformat(day) - first).days // width] += count
    peak = max(counts.values())
    bars = [(first + timedelta(n * width), counts[n], 100 * counts[n] // peak) for n in range(ceil(span / width))]
    return {"bars": bars, "days": width, "peak": peak, "first": first, "last": last}
