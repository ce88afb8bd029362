"""An open case follows its post to a new owner. Decisions that were taken stay with the member who got them."""

from ledger import entities
from ledger.delivery.handlers import subscriber
from ledger.reading import Event
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from moderation import events
from moderation.content.events import POST
from moderation.models import Case
from moderation.queries import queue, targets


@subscriber("case_owners", event_types=["post.reassigned"], start="beginning")
@unit_of_work
def follow_owner(event: Event) -> None:
    if event.kind and (found := queue.open_on([name := (POST, event.stored.aggregate_id)]).get(name)):
        (post,) = targets.lock([name])
        case = entities.lock(Case, found.id)
        if not case.resolved_at and case.user_id != post.user_id:
            record_steps(WorkflowEvent(case.id, events.CaseReattributed(post.user_id)))
