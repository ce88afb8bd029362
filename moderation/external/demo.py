"""What the demo's gardening forum decided with its own tools."""

from datetime import timedelta
from random import Random

from django.utils import timezone

from moderation.demo import GROUCH
from moderation.external import services

# Days ago, action, its length in days, and the reason.
PAST = [
    (27, "warn", None, "Called another member an idiot in the rose pruning thread."),
    (24, "suspend", 7, "More insults after a warning."),
]


def populate(rng: Random) -> None:
    for number, (days, action, length, reason) in enumerate(PAST, 1):
        decided_at = timezone.now() - timedelta(days=days)
        services.record_decision(
            external_id=f"forum-{number}",
            action=action,
            target_type="user",
            target_id=GROUCH,
            decided_at=decided_at,
            ends_at=decided_at + timedelta(days=length) if length else None,
            decided_by="Marigold",
            reason=reason,
            rule="abuse",
        )
