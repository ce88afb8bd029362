"""Drafts to start from."""

from typing import Any

from ledger.db import locks
from ledger.recorder import unit_of_work
from moderation.automation import services
from moderation.automation.models import Automation

WRITING = ["post.created", "post.updated", "content.item.created", "content.item.updated"]
STARTERS: list[dict[str, Any]] = [
    {
        "name": "Link spam from new members",
        "on": WRITING,
        "when": {"all": [{"links": {"min": 2}}, {"member_age_hours": {"max": 24}}]},
        "then": [{"do": "report", "reason": "spam"}, {"do": "hide"}],
    },
    {
        "name": "The same text in many places",
        "on": ["post.created", "content.item.created"],
        # Many people write "Thanks!" in one hour.
        "when": {"all": [{"matches": "(?s).{40}"}, {"same_text_last_hour": {"min": 4}}]},
        "then": [{"do": "report", "reason": "spam"}],
    },
    {
        "name": "Hide on enough trusted reports",
        "on": ["report.created"],
        "when": {"all": [{"report_points": {"min": 50}}]},
        "then": [{"do": "hide"}],
    },
    *(
        {
            "name": f"Strikes: {strikes} bring {span}",
            "on": ["moderation_action.taken"],
            "when": {"all": [{"strikes": bounds}]},
            "then": [{"do": "suspend", "hours": hours}],
        }
        for strikes, span, bounds, hours in (
            ("3 to 5", "a day's suspension", {"min": 3, "max": 5}, 24),
            ("6 or more", "a week's suspension", {"min": 6}, 168),
        )
    ),
]


@unit_of_work
def add() -> list[Automation]:
    """Those whose names are not in use."""
    locks.serialize("starter automations")
    taken = set(Automation.objects.values_list("name", flat=True))
    return [services.create(**starter) for starter in STARTERS if starter["name"] not in taken]
