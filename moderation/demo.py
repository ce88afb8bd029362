"""Generated trouble for the demo's gardening forum: open and decided cases, sanctions and an appeal."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import count
from random import Random
from typing import Any

from django.utils import timezone

from ledger import access
from ledger.recorder import NewEvent, record
from ledger.runtime import context
from moderation.content.events import ITEM
from moderation.content.models import Post, Thread
from moderation.models import Suspension
from moderation.services import appeals, cases, claims, orders, reporters, reports, rules

RULES = {
    "spam": ("No spam", "Do not post advertising, referral links or the same message again and again."),
    "abuse": ("Be kind", "Disagree with the advice, never with the person. No insults and no harassment."),
    "unsafe": ("No dangerous advice", "Do not recommend anything that could harm people, pets or wildlife."),
    "off-topic": ("Stay on topic", "Keep each thread to its subject."),
}
SELLER, GROUCH = "u41", "u42"
ADVERT = "Triple your harvest in ONE WEEK with MiracleRoot drops! Order today at miracleroot.example, code GROW50."
# Each reporter's reason and details.
Complaints = list[tuple[str, str | None]]
# Hours ago, author, text, complaints and measures.
DECIDED: list[tuple[int, str, str, Complaints, list[str]]] = [
    (230, SELLER, "Cheap seeds, all kinds, message me for the list!", [("spam", None)], ["hide", "warn"]),
    (150, GROUCH, "Only a fool would plant out that early.", [("abuse", "Rude to a beginner.")], ["warn"]),
    (120, "u9", "Peat-free compost has never worked for me.", [("off-topic", None)], []),
    (96, "u14", "I sell spare seedlings at the village fair on Sunday.", [("spam", None)], ["hide"]),
    (60, "u27", "Wrong again. Do you even own a garden? Leave.", [("abuse", None)] * 2, ["hide", "suspend"]),
]
OPEN: list[tuple[int, str, str, Complaints]] = [
    (5, SELLER, ADVERT, [("spam", "The same advert is in three threads."), *[("spam", None)] * 4]),
    (
        9,
        GROUCH,
        "You have killed every plant you ever owned. Give up, idiot.",
        [("abuse", "Aimed at me."), ("abuse", None), ("abuse", None)],
    ),
    (
        14,
        "u18",
        "Scatter rat poison between the rows. Nothing will touch them.",
        [("unsafe", "That would kill hedgehogs and cats."), ("unsafe", None)],
    ),
    (3, SELLER, "MiracleRoot saved my beans too! Link in my profile.", [("spam", None)] * 2),
    (20, "u31", "Does anybody know a good plumber?", [("off-topic", None)]),
    (1, "u6", "I disagree: feeding weekly does more harm than good.", [("abuse", "They keep contradicting me.")]),
]
LISTINGS = [
    ("u14", "Six tomato seedlings", "3.00", "Two each of three kinds. Collect from the allotments."),
    ("u22", "Wooden cold frame", "25.00", "One pane is cracked, and the hinges are new."),
    ("u9", "Comfrey roots", "Free", "Bring a bucket."),
    (SELLER, "Rare blue rose seeds", "49.00", "Guaranteed to flower in a week. Payment by gift card only."),
]
MESSAGES = [
    (GROUCH, "Take down your reply about my dahlias."),
    ("u8", "It was only advice about staking them."),
    (GROUCH, "Take it down, you clueless fool, or I will follow you into every thread."),
    ("u8", "Please stop writing to me."),
]


def populate(rng: Random) -> None:
    demo = Trouble(rng)
    for turn, (rule_id, (title, text)) in enumerate(RULES.items()):
        with demo.hours_ago(24 * 40 - turn):
            rules.save(id=rule_id, title=title, text=text)
    with demo.hours_ago(24 * 30):
        demo.fact(
            "user.registered", SELLER, SELLER, username="miracle_root", bio="Triple your harvest: miracleroot.example"
        )
        demo.fact("user.registered", GROUCH, GROUCH, username="thorny_bramble")
    for hours, author, body, complaints, measures in DECIDED:
        case_id = demo.reported_post(hours, author, body, complaints)
        with demo.hours_ago(hours - rng.uniform(1, 5)):
            cases.resolve(
                case_id=case_id,
                resolution="upheld" if measures else "dismissed",
                measures=measures,
                rule=complaints[0][0],
                reason=f"Your post breaks the rule “{RULES[complaints[0][0]][0]}”.",
                valid_to=context.now() + timedelta(days=7) if "suspend" in measures else None,
            )
    with demo.hours_ago(30):
        suspension = Suspension.objects.get()
        statement = "I lost my temper and I am sorry. It was my first time, and a week seems long."
        appeals.file_appeal(decision_id=suspension.id, appellant_id=suspension.user_id, statement=statement)
    opened = [demo.reported_post(*trouble) for trouble in OPEN]
    with demo.hours_ago(7):
        post = Post.objects.filter(author_user_id=GROUCH).latest("created_at")
        demo.fact("post.updated", post.id, GROUCH, body="You have had bad luck with plants. Give it time.")
    with demo.hours_ago(4):
        claims.escalate(case_id=opened[2], note="Is this against the law as well as our rules?")
    with demo.hours_ago(2):
        reports.file_report(target_type="user", target_id=SELLER, reporter_id="u3", reason="spam")
    _market(demo)
    _conversation(demo)
    with demo.hours_ago(24 * 20):
        reporters.trust(user_id="u12", name="A generated wildlife charity", categories=["animal_welfare"])
    with demo.hours_ago(3):
        orders.receive(
            by=access.RoleView(access.MODERATOR),
            authority="A generated consumer authority",
            country="IE",
            reference="DEMO-17",
            kind="act",
            target_type=ITEM,
            target_id=f"l{len(LISTINGS)}",
            category="scams_and_fraud",
            due_at=demo.now + timedelta(days=2),
        )


def _market(demo: "Trouble") -> None:
    place = {"kind": "listing", "category_id": "market"}
    for number, (author, title, price, description) in enumerate(LISTINGS, 1):
        with demo.hours_ago(200 - 48 * number):
            fields = {"title": title, "price": price, "description": description}
            demo.fact(f"{ITEM}.created", f"l{number}", author, author_user_id=author, fields=fields, **place)
    with demo.hours_ago(6):
        reports.file_report(target_type=ITEM, target_id=f"l{len(LISTINGS)}", reporter_id="u5", reason="spam")


def _conversation(demo: "Trouble") -> None:
    place = {"kind": "message", "private": True, "parent_type": "conversation", "parent_id": "c1"}
    for number, (author, text) in enumerate(MESSAGES, 1):
        with demo.hours_ago(12 - number / 4):
            demo.fact(f"{ITEM}.created", f"m{number}", author, author_user_id=author, fields={"text": text}, **place)
    with demo.hours_ago(10):
        reports.file_report(target_type=ITEM, target_id="m3", reporter_id="u8", reason="abuse")


class Trouble:
    def __init__(self, rng: Random) -> None:
        self.rng, self.now, self.numbers = rng, timezone.now(), count(1)

    @contextmanager
    def hours_ago(self, hours: float) -> Iterator[None]:
        with context.as_of(self.now - timedelta(hours=hours)), context.acting(actor_id="system:demo"):
            yield

    def fact(self, event_type: str, aggregate_id: str, actor: str, **payload: Any) -> None:
        record(NewEvent(event_type, event_type.rpartition(".")[0], aggregate_id, payload, actor, context.now()))

    def reported_post(self, hours: float, author: str, body: str, complaints: Complaints) -> str:
        """Write a post in a thread of its time, report it, and give the case's id."""
        post_id = f"r{next(self.numbers)}"
        with self.hours_ago(hours + 0.5):
            recent = Thread.objects.filter(created_at__lt=context.now()).order_by("-created_at")[:4]
            thread = self.rng.choice(list(recent))
            self.fact("post.created", post_id, author, thread_id=thread.id, author_user_id=author, body=body)
        others = [f"u{number}" for number in range(1, 13) if f"u{number}" != author]
        for turn, reporter in enumerate(self.rng.sample(others, len(complaints))):
            reason, details = complaints[turn]
            with self.hours_ago(hours - 0.2 * turn):
                report = reports.file_report(
                    target_type="post", target_id=post_id, reporter_id=reporter, reason=reason, details=details
                )
        return str(report.case_id)
