"""Checking a file of decisions, and importing it, in flat memory."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from datetime import datetime
from typing import IO

import msgspec
from django.template.defaultfilters import pluralize

from ledger import db
from ledger.errors import Invalid, LedgerError
from ledger.formats import limits
from moderation.external import rows, services
from moderation.external.decisions import SUSPEND, ExternalDecision
from moderation.external.rows import Options, Row
from moderation.external.services import Outcome

# Takes a row's line, and what is wrong with it.
OnBadRow = Callable[[int, LedgerError], None]


class Tally(msgspec.Struct):
    """It holds no text, so it can be a job's result."""

    repeated: int = 0
    # Of the repeats, those that name the member of a decision which had none.
    attributed: int = 0
    # New or repeated, those whose text is no member's.
    unerasable: int = 0
    bad: int = 0
    other_columns: list[str] = []
    # The rest is about the new decisions. By action:
    actions: dict[str, int] = {}
    indefinite: int = 0
    nobodys: int = 0
    first: datetime | None = None
    last: datetime | None = None

    @property
    def new(self) -> int:
        return sum(self.actions.values())

    @property
    def changes(self) -> int:
        return self.new + self.attributed

    @property
    def warning(self) -> str | None:
        if not (count := self.unerasable):
            return None
        return (
            f"{count:,} decision{pluralize(count, ' has,s have')} a reason or a decided_by, but no member, so no "
            "erasure reaches that text. Add user_id, now or in a later import, unless you will send the content."
        )

    @property
    def rows(self) -> int:
        return self.new + self.repeated + self.bad

    def add(self, decision: ExternalDecision, outcome: Outcome) -> None:
        self.unerasable += outcome.user_id is None and bool(decision.reason or decision.decided_by)
        if outcome.repeated:
            self.repeated += 1
            self.attributed += outcome.attributed
            return
        self.actions[decision.action] = self.actions.get(decision.action, 0) + 1
        self.indefinite += decision.action == SUSPEND and decision.ends_at is None
        self.nobodys += outcome.user_id is None
        moments = list(filter(None, (self.first, self.last, decision.decided_at)))
        self.first, self.last = min(moments), max(moments)

    def sentences(self, *, imported: bool) -> list[str]:
        said = [
            f"{'Imported' if imported else 'Found'} {self.new:,} new decision{pluralize(self.new)}; "
            f"{self.repeated:,} {pluralize(self.repeated, 'was,were')} already there."
        ]
        if count := self.attributed:
            said.append(f"{count:,} of those had no member, and {'got' if imported else 'will get'} the row's user_id.")
        if self.new:
            kinds = ", ".join(f"{count:,} {action}" for action, count in sorted(self.actions.items()))
            said.append(f"From {self.first:%Y-%m-%d} to {self.last:%Y-%m-%d} (UTC): {kinds}.")
        if count := self.indefinite:
            said.append(f"{count:,} suspension{pluralize(count, ' has,s have')} no end date.")
        if count := self.nobodys:
            said.append(
                f"{count:,} {pluralize(count, 'is,are')} on no member's record until the content arrives, "
                "as the ledger knows no author and the row has no user_id."
            )
        if self.other_columns:
            said.append(f"These columns are not read: {', '.join(self.other_columns)}.")
        if count := self.bad:
            said.append(f"{count:,} row{pluralize(count, ' is,s are')} bad{', and left out' if imported else ''}.")
        return said


def run(
    file: IO[bytes], options: Options, *, check: bool, on_bad_row: OnBadRow, progress: Callable[[Tally], None]
) -> Tally:
    """Record the good rows or, with `check`, only count them. Each batch commits, and a second run passes over it."""
    tally = Tally()
    for batch in limits.in_pages(_compared(rows.read(file, options, tally.other_columns.extend)), most=services.BATCH):
        decisions = [one for _, one in batch if isinstance(one, ExternalDecision)]
        # A job's own transaction would keep every batch's locks until the end.
        with nullcontext() if check else db.separate_connection():
            outcomes = iter(services.record_decisions(decisions, check=check))
        for line, one in batch:
            outcome = next(outcomes) if isinstance(one, ExternalDecision) else Outcome(repeated=not one, error=one)
            if outcome.error:
                tally.bad += 1
                on_bad_row(line, outcome.error)
            elif isinstance(one, ExternalDecision):
                tally.add(one, outcome)
            else:
                tally.repeated += 1
        progress(tally)
    return tally


def _compared(found: Iterator[Row]) -> Iterator[tuple[int, ExternalDecision | Invalid | None]]:
    """Refuse a row that uses an earlier one's id for something else, and give None for one that only repeats it."""
    # With no name, SQLite keeps a small cache, and the rest in a file that it deletes.
    with closing(sqlite3.connect("")) as seen:
        seen.execute("CREATE TABLE seen (id TEXT PRIMARY KEY, line INTEGER, digest INTEGER) WITHOUT ROWID")
        one: ExternalDecision | Invalid | None
        for line, one in found:
            if isinstance(one, ExternalDecision):
                first = seen.execute("SELECT line, digest FROM seen WHERE id = ?", [one.external_id]).fetchone()
                if first is None:
                    seen.execute("INSERT INTO seen VALUES (?, ?, ?)", [one.external_id, line, hash(one)])
                elif first[1] == hash(one):
                    one = None
                else:
                    one = Invalid(f"Line {first[0]} has this id for another decision.", field="external_id")
            yield line, one
