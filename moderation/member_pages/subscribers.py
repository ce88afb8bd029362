"""One subscriber queues a message for each occasion, and another sends them. A third is for proofs."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from ledger import entities
from ledger.delivery.handlers import caused_by, subscriber
from ledger.notifications.services import is_news
from ledger.proofs import commitments
from ledger.reading import Event
from ledger.recorder import WorkflowEvent, record_steps
from moderation import events as moderation
from moderation.member_pages import alerts, events, letters, links, messages, proofs
from moderation.member_pages.messages import name_of
from moderation.member_pages.models import Message
from moderation.models import Report
from moderation.queries import statements

# So that rewinding the subscriber does not tell everybody of their past.
NEWS_FOR = timedelta(days=7)
APPEAL_KINDS = {
    "appeal.filed": "appeal_received",
    "appeal.upheld": "appeal_upheld",
    "appeal.overturned": "appeal_overturned",
}
OCCASIONS = [
    *("moderation_action.taken", "user.suspended", "report.resolved", "moderation.case_prioritised", *APPEAL_KINDS),
    *("moderation.notice_received", "moderation.page_link_replaced"),
]


@subscriber("decision_proofs", event_types=["moderation_action.taken", "user.suspended"])
def commit_to_the_words(event: Event) -> None:
    """Soon after the decision, so that the log dates the words, and witnesses have cosigned before anybody asks."""
    if event.kind and (decision := statements.find(event.stored.aggregate_id)):
        commitments.commit(proofs.in_languages(decision, dict(settings.LANGUAGES)))


@subscriber("message_queue", event_types=OCCASIONS, batch=True)
def queue_messages(page: list[Event]) -> None:
    for event in page:
        if event.kind and is_news(event.stored) and event.stored.created_at > timezone.now() - NEWS_FOR:
            with caused_by(event):
                _queue_for(event)


def _queue_for(event: Event) -> None:
    stored = event.stored
    about = (stored.aggregate_type, stored.aggregate_id)
    match event.data:
        case moderation.Decided() if (member_id := getattr(event.data, "user_id", None)) and messages.is_reachable(
            member_id
        ):
            if decision := statements.find(stored.aggregate_id):
                messages.queue(member_id, "decision", about, messages.occasion_of(decision))
        case moderation.AppealStep(appellant_id=member_id):
            messages.queue(member_id, APPEAL_KINDS[stored.event_type], about, stored.event_id)
        case events.NoticeReceived(notifier_id=notifier_id):
            messages.queue(notifier_id, "notice_received", about, stored.event_id)
        case moderation.ReportResolved(report_id=report_id) if entities.exists(events.NOTICE, report_id):
            messages.queue(entities.get(Report, report_id).reporter_id, "notice_decided", about, stored.event_id)
        case events.PageLinkReplaced() if subject := links.find(stored.aggregate_id):
            if isinstance(subject, Report):
                messages.queue(subject.reporter_id, "new_link", name_of(subject), stored.event_id)
            else:
                occasion = messages.occasion_of(subject)
                messages.queue(str(subject.user_id), "decision", name_of(subject), occasion, again=stored.event_id)
        case moderation.CasePrioritised(urgency=urgency) if urgency:
            alerts.of_urgent_case(stored.aggregate_id, urgency)


@subscriber("message_delivery", event_types=["moderation.message_queued"], start="beginning", imported=False)
def send_message(event: Event) -> None:
    message = entities.get(Message, event.stored.aggregate_id)
    if message.status == Message.Status.QUEUED and is_news(event.stored):
        record_steps(WorkflowEvent(message.id, _attempt(message)))


def _attempt(message: Message) -> events.MessageSent | events.MessageFailed:
    failed = events.MessageFailed("no_address")
    for name, carrier in () if links.is_erased(message.recipient_id) else messages.carriers.items():
        if carrier.reaches(message.recipient_id):
            try:
                carrier.send(message.recipient_id, letters.of(message))
                return events.MessageSent(name)
            except messages.Undeliverable:
                failed.cause = "refused"
    return failed
