"""What sanctions forbid. Each event is judged at its effective time, so that older history still imports."""

from collections.abc import Iterator, Sequence

from ledger import entities, gates, registry
from ledger.formats.ids import MAIN
from ledger.identity.events import USER
from ledger.identity.models import Member
from ledger.recorder.drafts import Draft
from moderation import events
from moderation.content.events import THREAD, ItemCreated, PostCreated, PostReassigned
from moderation.models import Action, Suspension
from moderation.queries import standing
from moderation.services import suspensions

registry.aggregate_types[USER].computed["suspended"] = suspensions.is_suspended
registry.aggregate_types[USER].known_by_id = lambda member_id: any(suspensions.of_people([member_id]).values())
registry.aggregate_types[events.SUSPENSION].computed["status"] = lambda suspension_id, moment: entities.get(
    Suspension, suspension_id
).status_at(moment)


def _writers(draft: Draft) -> set[str]:
    """The members who must not be suspended for this draft to be recorded."""
    if not draft.brings_text or draft.observed or draft.fork_id != MAIN or isinstance(draft.data, PostReassigned):
        return set()
    # Others may correct what a suspended member wrote, so an edit counts as the author's only if it has no actor.
    author = draft.state.content_author
    writers = (draft.actor_id, author) if draft.kind and draft.kind.first else (draft.actor_id or author,)
    return set(filter(None, writers))


def _signs_of_suspension(draft: Draft) -> list[bytes]:
    return [lookup.key(writer) for writer in _writers(draft) for lookup in (Suspension.of_member, Member.in_merge)]


@gates.gate("suspended_member", order=20, personal=True, only_if=_signs_of_suspension)
def deny_suspended_members(drafts: Sequence[Draft]) -> Iterator[tuple[Draft, str]]:
    theirs = suspensions.of_people(set().union(*map(_writers, drafts)))
    for draft in drafts:
        if any(each.covers(draft.effective_at) for writer in _writers(draft) for each in theirs[writer]):
            yield draft, "The member was suspended at that time."


def _thread_of(draft: Draft) -> list[str]:
    """The thread that must not be locked, if there is one."""
    match draft.data:
        case PostCreated(thread_id=thread_id) | ItemCreated(parent_type="thread", parent_id=str(thread_id)):
            return [] if draft.observed else [thread_id]
    return []


@gates.gate(
    "locked_thread",
    order=30,
    event_types=["post.created", "content.item.created"],
    only_if=lambda draft: [Action.on_target.key(THREAD, thread_id) for thread_id in _thread_of(draft)],
)
def deny_posts_in_locked_threads(drafts: Sequence[Draft]) -> Iterator[tuple[Draft, str]]:
    threads = [(THREAD, _thread_of(draft)[0]) for draft in drafts]
    taken = standing.actions_on(threads)
    for draft, thread in zip(drafts, threads, strict=True):
        if standing.in_force(taken[thread], Action.Kind.LOCK, draft.effective_at):
            yield draft, "The thread was locked at that time."
