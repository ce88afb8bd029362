"""The demo's automations: the starter drafts, and one that is rehearsed and live."""

from datetime import timedelta
from random import Random

from django.utils import timezone

from ledger.recorder import NewEvent, record
from ledger.runtime import context
from moderation.automation import services, starters
from moderation.external import services as external

# Generated adverts, which the forum hid with its own tools.
ADVERTS = [
    "Bumper crops guaranteed! Order today at growfast.example.",
    "Cheap seeds, every variety, free delivery. See seedbargains.example",
    "Use my discount code LEAF20 at growfast.example, friends!",
    "I earn a fortune from my shed. Ask me how.",
]
DAYS_AGO = [26, 25, 25, 21, 18, 18, 18, 17, 12, 11, 11, 7, 6, 6, 6, 6, 3, 2]


def populate(rng: Random) -> None:
    for number, days in enumerate(DAYS_AGO, 1):
        at, author, post_id = timezone.now() - timedelta(days=days), f"advertiser-{number % 5}", f"advert-{number}"
        payload = {"thread_id": "t1", "author_user_id": author, "body": ADVERTS[number % len(ADVERTS)]}
        with context.acting(recorded_by=context.IMPORTED):
            record(NewEvent("post.created", "post", post_id, payload, author, at))
        external.record_decision(
            external_id=post_id,
            action="hide",
            target_type="post",
            target_id=post_id,
            decided_at=at + timedelta(hours=2),
            reason="An advert.",
            rule="spam",
        )
    starters.add()
    adverts = services.create(
        name="Adverts",
        on=["post.created", "post.updated"],
        when={"any": [{"words": ["cheap seeds", "discount code", "MiracleRoot"]}, {"domains": ["growfast.example"]}]},
        then=[{"do": "report", "reason": "spam"}, {"do": "hide", "rule": "spam"}],
    )
    services.rehearse(automation_id=adverts.id)
    services.activate(automation_id=adverts.id)
