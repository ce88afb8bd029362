"""A file of decisions, row by row: CSV as people save it, or JSON Lines. No message quotes a cell."""

import csv
import io
import json
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO, Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from ledger import schema
from ledger.errors import Invalid
from ledger.formats import limits
from ledger.formats.ids import printable
from moderation.external import dates
from moderation.external.decisions import ACTIONS, FIELDS, REQUIRED, SUSPEND, ExternalDecision

DELIMITERS = ",;\t|"
HEADER_WITHIN = 50
LINE_CHARACTERS = limits.MIB
ROW_LINES = 10_000
# How databases write a missing value.
NULLS = ("", "NULL", "\\N")
_COLUMNS = {name.replace("_", ""): name for name in FIELDS}
_REWRITTEN_NUMBER = re.compile(r"\d([.,]\d+)?[Ee]\+\d+|\d+\.0+|\d{1,3}(,\d{3})+")
# Such as #N/A, #REF! and #####, in any language. An id such as #general or #12 is none.
_SPREADSHEET_ERROR = re.compile(
    r"#(N/[ABD]|NV|\u041d/\u0414|GETTING_DATA|#{2,}|[¡¿]?[^\W\da-z][^\sa-z]*[!?])|Err:\d{3}"
)
# Takes the headings of the columns that are passed over.
OnColumns = Callable[[list[str]], None]


@dataclass(frozen=True)
class Options:
    """What the file cannot say about itself."""

    date_order: str | None = None
    time_zone: str | None = None
    encoding: str | None = None
    ignore_other_columns: bool = False

    def __post_init__(self) -> None:
        try:
            _ = self.zone
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise Invalid("Is not a time zone, such as UTC or Europe/Berlin.", field="--time-zone") from None
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise Invalid("Is not an encoding, such as cp1252.", field="--encoding") from None

    @property
    def zone(self) -> ZoneInfo | None:
        return ZoneInfo(self.time_zone) if self.time_zone else None


class Row(NamedTuple):
    # The line that it starts on, from 1.
    line: int
    decision: ExternalDecision | Invalid


def read(file: IO[bytes], options: Options, on_other_columns: OnColumns = lambda headings: None) -> Iterator[Row]:
    """From the start of a file that can seek. A fault that spoils all later rows is raised as `Invalid`."""
    file.seek(0)
    encoding = options.encoding or json.detect_encoding(file.read(4))
    file.seek(0)
    text = io.TextIOWrapper(file, encoding, newline="")
    try:
        lines = _lines(text)
        start = list(islice(lines, HEADER_WITHIN))
        is_json = next(filter(None, map(str.strip, start)), "").startswith("{")
        found = _json_rows(chain(start, lines)) if is_json else _csv_rows(start, lines, options, on_other_columns)
        fitting = set(dates.ORDERS)
        for line, fields in found:
            try:
                yield Row(line, fields if isinstance(fields, Invalid) else _decision(fields, options, fitting))
            except Invalid as error:
                yield Row(line, error)
    except UnicodeError:
        raise Invalid(
            f"The file is not {encoding.removesuffix('-sig').upper()} text. Save it as CSV UTF-8, "
            "or set --encoding, such as to cp1252 for Excel in western Europe and the Americas."
        ) from None
    finally:
        # Otherwise the wrapper closes the file, which is the caller's.
        with suppress(ValueError):
            text.detach()


def _lines(text: IO[str]) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(LINE_CHARACTERS), ""), 1):
        if len(line) == LINE_CHARACTERS:
            raise Invalid(f"Line {number} is too long: a line holds fewer than {LINE_CHARACTERS:,} characters.")
        yield line.removeprefix("\ufeff")


def _json_rows(lines: Iterator[str]) -> Iterator[tuple[int, dict[str, Any] | Invalid]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                yield number, msgspec.json.decode(line, type=dict)
            except (msgspec.DecodeError, RecursionError):
                yield number, Invalid("Is not a JSON object. JSON Lines has one whole object on each line.")


def _csv_rows(
    start: list[str], rest: Iterator[str], options: Options, on_other_columns: OnColumns
) -> Iterator[tuple[int, Any]]:
    header_line, delimiter, header = _header(start)
    names = _columns(header, options, on_other_columns)
    for line, cells in _records(enumerate(chain(start[header_line:], rest), header_line + 1), delimiter, names):
        if cells is None:
            problem = "Has a quote that is not closed, or text after a closing quote."
            yield line, Invalid(f'{problem} Put quotes around the whole cell, and write "" for each one inside it.')
        elif any(cells[len(header) :]):
            yield line, Invalid(f"Has more cells than the header. Put quotes around text with a {delimiter!r}.")
        # Files that were joined repeat their header.
        elif any(cells) and cells != header:
            named = {name: cell for name, cell in zip(names, cells, strict=False) if name}
            is_endless = named.get("action", "").lower() == SUSPEND and not named.get("ends_at")
            yield line, (is_endless and _lost_end(cells, header, names, options)) or _cells(named)


def _records(
    lines: Iterator[tuple[int, str]], delimiter: str, names: list[str | None]
) -> Iterator[tuple[int, list[str] | None]]:
    """Each row's line and cells. One with a stray quote has None, and the lines that it ran into are read again."""
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def source() -> Iterator[str]:
        while len(taken) < ROW_LINES and (line := again.popleft() if again else next(lines, None)):
            taken.append(line)
            yield line[1]

    while True:
        try:
            for row in csv.reader(source(), delimiter=delimiter, skipinitialspace=True, strict=True):
                # A later quote can close an open one around whole rows. Those could also be a member's text that
                # imitates rows, so they are not read again.
                holds_rows = any(_is_row(text.split(delimiter), names) for _, text in taken[1:])
                yield taken[0][0], None if holds_rows else [cell.strip() for cell in row]
                taken.clear()
            return
        except csv.Error:
            yield taken[0][0], None
            again.extendleft(reversed(taken[1:]))
            taken.clear()


def _is_row(cells: list[str], names: list[str | None]) -> bool:
    named = {name: cell.strip().lower() for name, cell in zip(names, cells, strict=False)}
    return named.get("action") in ACTIONS and all(map(named.get, REQUIRED))


def _lost_end(cells: list[str], header: list[str], names: list[str | None], options: Options) -> Invalid | None:
    """Why a suspension with no `ends_at` may have an end all the same."""
    has_column = "ends_at" in names
    if has_column and any(names[len(cells) :]):
        return Invalid("The row has fewer cells than the header. If it has no end, write never.", field="ends_at")
    for number, (heading, cell) in enumerate(zip(header, cells, strict=False), 1):
        # Beside an `ends_at`, a first column with no heading is the rows' numbers.
        if cell and not heading and not (has_column and number == 1) and not options.ignore_other_columns:
            return Invalid(
                f"Has no ends_at, but has a value in column {number}, which has no heading. "
                "If that is when the suspension ends, put it under ends_at. If not, set --ignore-other-columns."
            )
    return None


def _header(start: list[str]) -> tuple[int, str, list[str]]:
    """The first line that names most of the required columns, with its number and its delimiter."""
    for number, line in enumerate(start, 1):
        for delimiter in DELIMITERS:
            with suppress(csv.Error):
                cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
                if len(set(map(_column, cells)) & set(REQUIRED)) > len(REQUIRED) // 2:
                    return number, delimiter, cells
    raise Invalid(
        f"The file is neither JSON Lines nor CSV with a header in its first {HEADER_WITHIN} lines. "
        f"The header names the columns {', '.join(REQUIRED)}."
    )


def _column(heading: str) -> str | None:
    return _COLUMNS.get(re.sub(r"[\W_]", "", heading).casefold())


def _columns(header: list[str], options: Options, on_other_columns: OnColumns) -> list[str | None]:
    names = list(map(_column, header))
    if missing := [name for name in REQUIRED if name not in names]:
        raise Invalid(f"The header has no column {' or '.join(missing)}.")
    if twice := [name for name in FIELDS if names.count(name) > 1]:
        raise Invalid(f"The header has the column {twice[0]} twice.")
    others = [printable(heading) for heading, name in zip(header, names, strict=True) if heading and not name]
    # If one of them held the ends, every ban would become indefinite.
    if others and "ends_at" not in names and not options.ignore_other_columns:
        raise Invalid(
            f"The header has no ends_at, but has other columns: {', '.join(others[:10])}. "
            "If one says when a suspension ends, rename it to ends_at. If none does, set --ignore-other-columns."
        )
    on_other_columns(others[:10])
    return names


def _cells(cells: dict[str, str]) -> dict[str, str] | Invalid:
    for name in ("external_id", "target_id", "user_id"):
        if _REWRITTEN_NUMBER.fullmatch(cells.get(name, "")):
            return Invalid("Is an id that a spreadsheet rewrote as a number. Format the column as text.", field=name)
    # A file's line ends change with the machine that saved it, and a repeat must read the same.
    return {name: cell.replace("\r\n", "\n").replace("\r", "\n") for name, cell in cells.items() if cell not in NULLS}


def _decision(given: dict[str, Any], options: Options, fitting: set[str]) -> ExternalDecision:
    if not options.ignore_other_columns and not set(given) <= set(FIELDS):
        raise schema.unknown_field(given, frozenset(FIELDS))
    fields = {name: given[name] for name in FIELDS if given.get(name) not in (None, "")}
    if missing := [name for name in REQUIRED if name not in fields]:
        raise Invalid("Is required.", field=missing[0])
    for name, value in fields.items():
        if isinstance(value, str) and _SPREADSHEET_ERROR.fullmatch(value):
            raise Invalid("Is a spreadsheet's error, such as #N/A, in place of a value.", field=name)
    if "ends_at" not in fields or dates.means_never(fields["ends_at"]):
        fields["ends_at"] = None
    elif dates.may_be_duration(fields["ends_at"], fields["decided_at"]):
        raise Invalid("May be a duration. Write the date when it ends, such as 2019-03-31.", field="ends_at")
    for name in ("action", "target_type"):
        fields[name] = str(fields[name]).strip().lower()
    for name in ("decided_at", "ends_at"):
        if fields[name] is not None:
            try:
                fields[name] = dates.read(fields[name], order=options.date_order, zone=options.zone, fitting=fitting)
            except Invalid as error:
                raise Invalid(error.message, field=name) from None
    return ExternalDecision(**fields).checked()
