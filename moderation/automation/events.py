"""Automations, what they matched, and classifiers' scores. None of these holds a member's text."""

from datetime import datetime
from typing import Annotated, Any, Literal

from ledger.payloads import Id, OptionalId, Payload, Personal
from ledger.registry import event
from moderation.events import OwnText

AUTOMATION = "moderation.automation"
MATCH = "moderation.match"
SCORE = "moderation.score"
STARTED = "moderation.automation_started"
SCORED = "moderation.scored"

Outcome = Literal["acted", "watched", "braked", "capped", "decided", "repeated", "needless"]


@event("moderation.automation_saved", on=AUTOMATION, says="wrote the automation", first=None)
class AutomationSaved(Payload):
    """An automation was drafted or changed. A live one with new events, conditions or measures now only watches."""

    name: OwnText
    on: list[str]
    when: Annotated[dict[str, Any] | None, Personal()]
    then: Annotated[list[dict[str, Any]] | None, Personal()]
    daily_cap: int
    brake_percent: int


@event(STARTED, on=AUTOMATION, says="started the automation")
class AutomationStarted(Payload):
    """It judges new events from now on. Only a live one acts."""

    status: Literal["watching", "live"]


@event("moderation.automation_braked", on=AUTOMATION, says="stopped itself")
class AutomationBraked(Payload):
    """It matched too large a share of the latest posts, or a rule that it cites was retired."""

    cause: Literal["share", "rule"]


@event("moderation.automation_retired", on=AUTOMATION, says="retired the automation")
class AutomationRetired(Payload):
    """It judges nothing more. Its decisions stand."""


@event("moderation.automation_undone", on=AUTOMATION, says="undid what the automation did")
class AutomationUndone(Payload):
    """A moderator asked to undo its acts of a period. Each reversal has its own event."""

    since: datetime | None
    until: datetime
    reason: OwnText


@event("moderation.automation_matched", on=MATCH, says="matched", first=True)
class AutomationMatched(Payload):
    """An event met an automation's conditions. `outcome` says whether it acted, or why not."""

    automation_id: Id
    automation_version: int
    event_id: Id
    position: int
    happened_at: datetime
    target_type: Id
    target_id: Id
    target_version: int
    user_id: OptionalId
    # Those that held, numbered from 0 in the order in which they are written.
    conditions: list[int]
    outcome: Outcome
    decision_ids: list[str] = []
    report_id: OptionalId = None
    # Its place under the daily cap, such as `2027-01-31/17`.
    slot: str | None = None


@event(SCORED, on=SCORE, says="scored it", first=True)
class Scored(Payload):
    """A classifier gave some content, or a member, a score from 0 to 1."""

    target_type: Id
    target_id: Id
    name: Id
    value: float
