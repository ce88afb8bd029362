"""One calendar year (UTC) of the history, as it stood at a checkpoint."""

from collections.abc import Iterable
from datetime import UTC, datetime
from statistics import median

from ledger import entities
from ledger.errors import Invalid
from ledger.formats.checkpoint import Checkpoint
from ledger.log import tree
from ledger.models import SignedCheckpoint
from ledger.runtime import context
from moderation.services.reports import FIRST_YEAR
from moderation.transparency.models import YearlyReport
from moderation.transparency.report.history import NOTICE_SOURCES, History
from moderation.transparency.restrictions import RESTRICTIONS


class Year:
    """What began in the year, with whatever had come of it by the checkpoint."""

    def __init__(self, number: int, tree_size: int | None = None) -> None:
        self.number = checked(number)
        self.checkpoint = checkpoint_of(tree.latest_checkpoint().size if tree_size is None else tree_size)
        history = History(self.checkpoint.size)
        start, end = (datetime(each, 1, 1, tzinfo=UTC) for each in (number, number + 1))
        self.sanctions = [one for one in history.measures.values() if start <= one.at < end]
        self.measures = [one for one in self.sanctions if one.kind in RESTRICTIONS]
        self.own_initiative = [one for one in self.measures if one.source in (None, "report")]
        self.reports = [one for one in history.reports.values() if start <= one.at < end]
        self.notices = [one for one in self.reports if one.kind in NOTICE_SOURCES]
        self.orders = [one for one in history.orders.values() if start <= one.at < end]
        self.cases = [one for one in history.cases.values() if start <= one.opened_at < end]
        self.complaints = [one for one in history.complaints.values() if start <= one.at < end]
        version = history.text_versions.get(str(number))
        written = entities.from_events(YearlyReport, str(number), version=version) if version else None
        self.texts: dict[str, str] = (written and written.texts) or {}

    @property
    def period(self) -> str:
        return f"{self.number}-01-01/{self.number}-12-31"


def checked(year: int) -> int:
    last = context.now().year
    if not FIRST_YEAR <= year <= last:
        raise Invalid(f"Must be from {FIRST_YEAR} to {last}.", field="year")
    return year


def checkpoint_of(tree_size: int) -> Checkpoint:
    if not (stored := SignedCheckpoint.objects.filter(size=tree_size).order_by("id").first()):
        raise Invalid(f"This ledger has signed no checkpoint of size {tree_size}.", field="tree_size")
    return Checkpoint.parse(stored.note)


def size_of(checkpoint: Checkpoint) -> int:
    """Of a checkpoint that somebody kept, if it is of this ledger's history."""
    if checkpoint.size > tree.size() or tree.root(checkpoint.size) != checkpoint.root:
        raise Invalid("The checkpoint is not of this ledger's history.")
    return checkpoint.size


def median_hours(spans: Iterable[tuple[datetime | None, datetime | None]]) -> float | None:
    """Of those that have both ends. None if there are none."""
    hours = [max(0.0, (end - start).total_seconds()) / 3600 for start, end in spans if start and end]
    return round(median(hours), 2) if hours else None
