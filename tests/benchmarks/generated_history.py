"""A generated community, for benchmarks that need no real text."""

import random
from datetime import UTC, datetime, timedelta

from ledger.formats import canonical

MILLION = 1_000_000
WORDS = [f"{start}{end}" for start in ("chain", "brake", "spoke", "pedal", "frame") for end in range(400)]


def write_history(path, size):
    """Of 20 events, 5 are members, 1 a thread, 10 posts and 4 edits, as in the real data."""
    rng, opened = random.Random(0), datetime.now(UTC) - timedelta(seconds=2 * MILLION)
    with path.open("wb") as file:
        for n in range(size):
            group, place = divmod(n, 20)
            author, text = f"u{20 * rng.randrange(group + 1)}", " ".join(rng.choices(WORDS, k=30))
            if place < 5:
                event = ("user.registered", f"u{n}", {"username": f"member{n}"})
            elif place == 5:
                event = (
                    "thread.created",
                    f"t{group}",
                    {"title": text[:50], "author_user_id": author, "category_id": "c"},
                )
            elif place < 16:
                event = ("post.created", f"p{n}", {"body": text, "author_user_id": author, "thread_id": f"t{group}"})
            else:
                event = ("post.updated", f"p{20 * group + 6}", {"body": text})
            line = dict(zip(("event_type", "aggregate_id", "payload"), event, strict=True))
            line |= {"aggregate_type": event[0].partition(".")[0], "actor_id": author, "idempotency_key": f"k{n}"}
            file.write(canonical.encode(line | {"occurred_at": opened + timedelta(seconds=2 * n)}) + b"\n")
