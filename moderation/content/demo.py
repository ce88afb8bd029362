"""A generated gardening forum. Nobody in it is real."""

from datetime import datetime, timedelta
from random import Random
from typing import Any

from django.utils import timezone

from ledger.recorder import NewEvent, record

DAYS = 60
MEMBERS = 40
THREADS = 45
TRAITS = ("mossy", "early", "quiet", "hardy", "sunny", "wild", "patient", "rainy")
PLANTS = ("fern", "leek", "poppy", "quince", "sorrel")
CROPS = (
    "tomatoes",
    "runner beans",
    "dahlias",
    "garlic",
    "courgettes",
    "sweet peas",
    "raspberries",
    "chillies",
    "roses",
)
TOPICS = {
    "help": ("Why are my {} turning yellow?", "Something is eating my {}"),
    "growing": ("When do you plant out {}?", "Growing {} in pots"),
    "show-and-tell": ("My best year for {}",),
}
OPENINGS = (
    "This is my second year with {} on heavy clay. They started well and then stalled.",
    "I have a small, windy plot and want to do better with {} this time. What works for you?",
    "A neighbour gave me a tray of {} and I would hate to lose them. Where should I start?",
)
REPLIES = (
    "Water deeply twice a week rather than a little every day.",
    "A thick mulch made more difference here than any feed.",
    "Check under the leaves at dusk. That is when the slugs come out.",
    "Mine did the same last spring, and recovered once the nights warmed up.",
    "Give them more room than the packet says. Air keeps the mildew away.",
    "I would wait two more weeks. A late frost took half of mine.",
    "Try comfrey tea once the first flowers show.",
    "Thank you, that is very helpful. I will report back.",
)
AFTERTHOUGHTS = (
    "Edit: in a dry spell, make that three times a week.",
    "Edit: this is in a sheltered garden by the coast.",
)


def populate(rng: Random) -> None:
    now = timezone.now()
    start = now - timedelta(days=DAYS)
    events: list[NewEvent] = []

    def happened(when: datetime, event_type: str, aggregate_id: str, actor: str, **payload: Any) -> None:
        events.append(NewEvent(event_type, event_type.partition(".")[0], aggregate_id, payload, actor, min(when, now)))

    members = [f"u{n}" for n in range(1, MEMBERS + 1)]
    for member, name in zip(members, [f"{trait}_{plant}" for plant in PLANTS for trait in TRAITS], strict=True):
        joined = start + timedelta(days=rng.uniform(0, 6))
        happened(joined, "user.registered", member, member, username=name, email=f"{name}@example.org")

    titles = [(category, title, crop) for category, some in TOPICS.items() for title in some for crop in CROPS]
    posts = 0
    for number, (category, title, crop) in enumerate(rng.sample(titles, THREADS), 1):
        thread, author = f"t{number}", rng.choice(members)
        when = start + timedelta(days=6 + (DAYS - 8) * number / THREADS, hours=rng.uniform(-20, 0))
        happened(
            when,
            "thread.created",
            thread,
            author,
            author_user_id=author,
            category_id=category,
            title=title.format(crop),
        )
        for reply in range(rng.randint(2, 11)):
            posts += 1
            post = f"p{posts}"
            body = " ".join(rng.sample(REPLIES, 2)) if reply else rng.choice(OPENINGS).format(crop)
            happened(when, "post.created", post, author, thread_id=thread, author_user_id=author, body=body)
            if posts % 6 == 1:
                edited = f"{body.replace('. ', ', I think. ', 1)}\n\n{rng.choice(AFTERTHOUGHTS)}"
                happened(when + timedelta(minutes=rng.uniform(2, 90)), "post.updated", post, author, body=edited)
            elif posts % 53 == 0:
                happened(when + timedelta(hours=1), "post.deleted", post, author)
            when, author = when + timedelta(hours=rng.expovariate(1 / 7)), rng.choice(members)
    record(*sorted(events, key=lambda event: str(event.occurred_at)))
