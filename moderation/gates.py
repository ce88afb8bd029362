"""What sanctions forbid. Each event is judged at its effective time, so that older history still imports."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ledger import entities, gates, registry
from ledger.formats.ids import MAIN
from ledger.identity.events import USER
from ledger.recorder.drafts import Draft
from moderation import events
from moderation.content.events import THREAD
from moderation.models import Action, Suspension
from moderation.queries import standing
from moderation.services import suspensions

registry.aggregate_types[USER].computed["suspended"] = suspensions.is_suspended
registry.aggregate_types[USER].known_by_id = lambda member_id: bool(entities.where(Suspension.of_member, [member_id]))
registry.aggregate_types[events.SUSPENSION].computed["status"] = lambda suspension_id, moment: entities.get(
    Suspension, suspension_id
).status_at(moment)


def _writers(draft: Draft) -> set[str]:
    """The members who must not be suspended for this draft to be recorded."""
    # Others may correct what a suspended member wrote, so an edit counts as the author's only if it has no actor.
    if not draft.brings_text or draft.fork_id != MAIN:
        return set()
    author = draft.state.content_author
    writers = (draft.actor_id, author) if draft.kind and draft.kind.first else (draft.actor_id or author,)
    return set(filter(None, writers))


@gates.gate(
    "suspended_member", order=20, personal=True, only_if=lambda draft: map(Suspension.of_member.key, _writers(draft))
)
def deny_suspended_members(drafts: Sequence[Draft]) -> Iterator[tuple[Draft, str]]:
    theirs = defaultdict(list)
    for suspension in entities.where(Suspension.of_member, set().union(*map(_writers, drafts))):
        theirs[suspension.user_id].append(suspension)
    for draft in drafts:
        if any(each.covers(draft.effective_at) for writer in _writers(draft) for each in theirs[writer]):
            yield draft, "The member was suspended at that time."


@gates.gate(
    "locked_thread",
    order=30,
    event_types=["post.created"],
    only_if=lambda draft: [Action.on_target.key(THREAD, draft.data.thread_id)],
)
def deny_posts_in_locked_threads(drafts: Sequence[Draft]) -> Iterator[tuple[Draft, str]]:
    taken = standing.actions_on((THREAD, draft.data.thread_id) for draft in drafts)
    for draft in drafts:
        if standing.in_force(taken[THREAD, draft.data.thread_id], Action.Kind.LOCK, draft.effective_at):
            yield draft, "The thread was locked at that time."
