"""The Transparency Database's setting, what became of each statement there, and the yearly reports."""

from typing import Annotated

from ledger.payloads import Id, Payload, Personal
from ledger.registry import event
from moderation.events import OwnText

DATABASE = "moderation.transparency_database"
SUBMISSION = "moderation.submission"
YEARLY_REPORT = "moderation.yearly_report"


@event("moderation.submitting_started", on=DATABASE, says="set up the Transparency Database", first=None)
class SubmittingStarted(Payload):
    """Statements of reasons go to this address from now on, or it got a new token. The token is in no event."""

    url: str


@event("moderation.submitting_stopped", on=DATABASE, says="stopped sending statements")
class SubmittingStopped(Payload):
    """The token was removed, and nothing more is sent. `backlog` counts the decisions that were still waiting."""

    backlog: int


@event("moderation.submission_accepted", on=SUBMISSION, says="sent the statement", first=None)
class SubmissionAccepted(Payload):
    """The Transparency Database has a decision's statement, and publishes it under this `puid`."""

    puid: Id


@event("moderation.submission_refused", on=SUBMISSION, says="recorded the database's refusal", first=None)
class SubmissionRefused(Payload):
    """The Transparency Database found a decision's statement invalid."""

    puid: Id
    cause: OwnText


@event("moderation.submission_retried", on=SUBMISSION, says="asked to send the statement again")
class SubmissionRetried(Payload):
    """A refused statement is to be sent again."""


@event("moderation.submission_abandoned", on=SUBMISSION, says="gave up on the statement")
class SubmissionAbandoned(Payload):
    """A refused statement was taken off the list, unsent."""


@event("moderation.yearly_report_written", on=YEARLY_REPORT, says="wrote the report's texts", first=None)
class YearlyReportWritten(Payload):
    """All that the operator says in a year's report, by field."""

    texts: Annotated[dict[str, str] | None, Personal()]


@event("moderation.yearly_report_made", on=YEARLY_REPORT, says="made the report", first=None)
class YearlyReportMade(Payload):
    """A year's report was counted at the checkpoint of this size."""

    tree_size: int
