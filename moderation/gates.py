"""What sanctions forbid. Each event is judged at its effective time, so that older history still imports."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from ledger import db, entities, gates, registry
from ledger.identity.events import USER
from ledger.recorder.drafts import Draft
from moderation import events
from moderation.content.events import POST, THREAD
from moderation.models import Suspension
from moderation.services import suspensions

SQL = db.queries(__file__, "gates")

registry.aggregate_types[USER].computed["suspended"] = suspensions.is_suspended
registry.aggregate_types[USER].known_by_id = lambda member_id: Suspension.objects.filter(user_id=member_id).exists()
registry.aggregate_types[events.SUSPENSION].computed["status"] = lambda suspension_id, moment: entities.get(
    Suspension, suspension_id
).status_at(moment)


@gates.gate(
    "suspended_member",
    order=20,
    event_types=["post.created", "post.updated", "thread.created", "thread.updated", "attachment.uploaded"],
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
            start <= draft.effective_at and (end is None or draft.effective_at < end) for start, end in periods[writer]
        ):
            yield draft, "The member was suspended at that time."


@gates.gate("locked_thread", order=30, event_types=["post.created"])
def deny_posts_in_locked_threads(drafts: Sequence[Draft]) -> Iterator[tuple[Draft, str]]:
    thread_ids = list({draft.data.thread_id for draft in drafts})
    changes: dict[str, list[datetime]] = dict(db.rows(SQL["lock_changes"], [thread_ids], hot=True))
    for draft in drafts if changes else ():
        if sum(moment <= draft.effective_at for moment in changes.get(draft.data.thread_id, ())) % 2:
            yield draft, "The thread was locked at that time."


def _writers(draft: Draft) -> set[str]:
    """Others may correct what a suspended member wrote, so an edit counts as the author's only if it has no actor."""
    author = draft.state.author_user_id if draft.aggregate_type in (POST, THREAD) else None
    writers = (draft.actor_id, author) if draft.kind and draft.kind.first else (draft.actor_id or author,)
    return set(filter(None, writers))
