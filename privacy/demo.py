"""Generated requests and holds, one at each stage. The worker finishes the erasure and the export."""

import secrets
from datetime import timedelta
from random import Random

from django.utils import timezone

from ledger import access
from ledger.identity import services as identity
from ledger.recorder import NewEvent, record
from ledger.runtime import context
from privacy.services import deletions, exports, holds

# A member of its own, so that the erasure takes nothing from the rest of the demo.
LEAVER = "u-leaver"


def populate(rng: Random) -> None:
    now = timezone.now()
    _write_leavers_history()

    def request(resource_type: str, resource_id: str, days_ago: int) -> str:
        received_at = now - timedelta(days=days_ago, minutes=rng.randrange(600))
        return deletions.request_deletion(
            resource_type=resource_type, resource_id=resource_id, received_at=received_at
        ).id

    erased, held, rejected = request("user", LEAVER, 9), request("user", "u38", 16), request("thread", "t7", 12)
    request("post", "p21", 34)
    request("user", "u39", 3)
    officer = identity.create_staff(
        username="demo-privacy-officer", password=secrets.token_urlsafe(), roles=[access.PRIVACY_OFFICER]
    )
    with context.acting(actor_id=officer.id):
        reason = "Generated example: a dispute about a seed swap is with the insurer."
        holds.place_hold(resource_type="user", resource_id="u38", reason=reason, ends_at=now + timedelta(days=45))
        holds.place_hold(resource_type="thread", resource_id="t12", reason="Generated example: a pending complaint.")
        deletions.approve(request_id=erased, reason="The member confirmed by e-mail.")
        deletions.approve(request_id=held)
        deletions.reject(request_id=rejected, reason="The title names nobody.")
        exports.request_export(user_id="u5")


def _write_leavers_history() -> None:
    then = timezone.now() - timedelta(days=20)
    profile = {"username": "moving_house", "email": "moving_house@example.org"}
    post = {
        "thread_id": "t3",
        "author_user_id": LEAVER,
        "body": "We are giving up the plot. Spare canes are by the gate.",
    }
    record(
        NewEvent("user.registered", "user", LEAVER, profile, LEAVER, then),
        NewEvent("post.created", "post", "p-leaver", post, LEAVER, then + timedelta(days=2)),
    )
