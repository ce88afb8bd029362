"""Who is to be told what, by which carrier, and whether they were."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from ledger import entities
from ledger.aggregates import Aggregate
from ledger.formats.ids import operation_key
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.runtime.hooks import Registry
from moderation.member_pages import events, links
from moderation.member_pages.models import Message
from moderation.queries.statements import Restriction


class Letter(NamedTuple):
    # The same on every attempt.
    id: str
    subject: str
    text: str


class Undeliverable(Exception):
    """The message can never arrive this way, so the next carrier is tried."""


class Carrier(NamedTuple):
    # Whether it can reach this member or staff account.
    reaches: Callable[[str], bool]
    # Unless it raises `Undeliverable`, an error is retried.
    send: Callable[[str, Letter], None]


# A message goes by the first that reaches its recipient. Mail is last.
carriers: Registry[Carrier] = Registry("carrier")


@unit_of_work
def queue(recipient_id: str, kind: str, about: tuple[str, str], occasion: str, *, again: str = "") -> None:
    """Once for each occasion and `again`. With no carrier nothing waits, so one that comes later sends no past."""
    message_id = operation_key("message", recipient_id, occasion, again).partition(":")[2]
    if is_reachable(recipient_id) and not (
        entities.exists(events.MESSAGE, message_id) or links.is_erased(recipient_id)
    ):
        record_steps(WorkflowEvent(message_id, events.MessageQueued(recipient_id, kind, occasion, *about)))


def is_reachable(recipient_id: str) -> bool:
    return any(carrier.reaches(recipient_id) for carrier in carriers.values())


def name_of(state: Aggregate) -> tuple[str, str]:
    return state.aggregate_type, state.id


def occasion_of(decision: Restriction) -> str:
    """The measures that were taken together against one member share a message."""
    together = decision.batch_id or decision.case_id or decision.id
    return operation_key("decision", together, decision.user_id, f"{decision.created_at.timestamp():f}")


def about(decisions: Collection[Restriction]) -> dict[str, Message | None]:
    """By decision, its latest message."""
    found = entities.where(Message.on_occasion, map(occasion_of, decisions))
    latest = {one.occasion: one for one in sorted(found, key=lambda one: one.created_at)}
    return {one.id: latest.get(occasion_of(one)) for one in decisions}
