"""What sanctions forbid. Each event is judged at its own `occurred_at`, so that older history still imports."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from ledger import db, entities, gates, registry
from ledger.identity.events import USER
from ledger.recorder.drafts import Draft
from moderation import events
from moderation.models import Suspension
from moderation.services import suspensions

SQL = db.queries(__file__, "gates")

registry.aggregate_types[USER].computed["suspended"] = suspensions.is_suspended
registry.aggregate_types[USER].known_by_id = lambda member_id: Suspension.objects.filter(user_id=member_id).exists()
registry.aggregate_types[events.SUSPENSION].computed["status"] = lambda suspension_id, moment: entities.get(
    Suspension, suspension_id
).status_at(moment)


@gates.gate(
    "suspended_member", order=20, event_types=["post.created", "post.updated", "thread.created", "thread.updated"]
)
def deny_suspended_members(drafts: Sequence[Draft]) -> Iterator[tuple[Draft, str]]:
    writers = [(draft, writer) for draft in drafts for writer in _writers(draft)]
    if not writers:
        return
    periods: defaultdict[str, list[tuple[datetime, datetime | None]]] = defaultdict(list)
    for member_id, start, end in db.rows(SQL["suspensions"], [list({writer for _, writer in writers})], hot=True):
        periods[member_id].append((start, end))
    for draft, writer in writers if periods else ():
        if any(
            start <= draft.occurred_at and (end is None or draft.occurred_at < end) for start, end in periods[writer]
        ):
            yield draft, "The member was suspended at that time."


@gates.gate("locked_thread", order=30, event_types=["post.created"])
def deny_posts_in_locked_threads(drafts: Sequence[Draft]) -> Iterator[tuple[Draft, str]]:
    thread_ids = list({draft.data.thread_id for draft in drafts})
    changes: dict[str, list[datetime]] = dict(db.rows(SQL["lock_changes"], [thread_ids], hot=True))
    for draft in drafts if changes else ():
        if sum(moment <= draft.occurred_at for moment in changes.get(draft.data.thread_id, ())) % 2:
            yield draft, "The thread was locked at that time."


def _writers(draft: Draft) -> set[str]:
    """An edit is the editor's act: others may still correct what a suspended member wrote."""
    return {writer for writer in (draft.actor_id, getattr(draft.data, "author_user_id", None)) if writer}
