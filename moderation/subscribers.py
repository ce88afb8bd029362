"""What follows a post to its new owner. Decisions that were taken stay with the member who got them."""

from ledger import erasure
from ledger.delivery.handlers import subscriber
from ledger.errors import Unavailable
from ledger.jobs import open_imports
from ledger.reading import Event
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from moderation import events
from moderation.content.events import POST, PostRekeyed
from moderation.queries import queue, targets


@subscriber("case_owners", event_types=["post.reassigned"], start="beginning")
@unit_of_work
def follow_owner(event: Event) -> None:
    if not event.kind:
        return
    if open_imports.is_under_way():
        raise Unavailable("A bundle is being imported, and may bring what followed from this with it.")
    (post,) = targets.lock([(POST, event.stored.aggregate_id)])
    if post.state.needs_rekeying and not erasure.erased_among([post.user_id]):
        record_steps(WorkflowEvent(post.id, PostRekeyed(post.text, post.state.url), observed=True))
    case = queue.lock_open_on([post.name]).get(post.name)
    if case and not case.resolved_at and case.user_id != post.user_id:
        record_steps(WorkflowEvent(case.id, events.CaseReattributed(post.user_id)))
