"""A generated post that mentions two of the generated members."""

from random import Random

from ledger.identity.models import Member
from ledger.recorder import NewEvent, record
from moderation.content.events import POST
from moderation.content.models import Thread


def populate(rng: Random) -> None:
    author, first, second = Member.objects.order_by("id")[:3]
    body = f"@{first.username} and @{second.username}, you both grew these last year. What would you try?"
    payload = {"thread_id": Thread.objects.latest("created_at").id, "author_user_id": author.id, "body": body}
    record(NewEvent("post.created", POST, "p-mention", payload, author.id))
