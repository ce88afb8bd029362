"""The numbers that conditions compare, each as it stood at its subject's event. None means that it is not known.

An entry counts if it had happened by then, and the ledger had it by then. For imported history only the first
matters, since an import brings things in any order.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from ledger import db
from ledger.formats.ids import stream_of
from ledger.identity import merges
from moderation.automation import entries, language, past
from moderation.automation.models import Entry
from moderation.automation.past import SQL
from moderation.automation.subjects import Subject, text_of
from moderation.events import ACTION, SUSPENSION
from moderation.models.cases import is_automation
from moderation.queries import standing

Numbers = dict[Subject, float]
HOUR = timedelta(hours=1)
EVER = datetime.min.replace(tzinfo=UTC)
NO_HORIZON = 2**62


def _horizon(subject: Subject) -> int:
    return NO_HORIZON if subject.is_history else subject.position


def _by_then(subject: Subject, rows: Iterable[Any]) -> list[Any]:
    horizon = _horizon(subject)
    return [row for row in rows if row.at <= subject.at and row.position <= horizon]


def _load(field: str, values: Collection[Any], kinds: Sequence[str]) -> defaultdict[Any, list[Any]]:
    found: defaultdict[Any, list[Any]] = defaultdict(list)
    if not values:
        return found
    rows = Entry.objects.filter(kind__in=kinds, **{f"{field}__in": values}).order_by("position")
    for row in rows.values_list(field, "position", "kind", "at", "reference", "value", named=True):
        found[row[0]].append(row)
    return found


def _accounts(subjects: Sequence[Subject]) -> dict[Subject, set[str]]:
    """For those with an author: the ids that were that one person's by then."""
    unasked = {each: each.member_id for each in subjects if each.member_id and not each.accounts}
    people = merges.accounts_of(unasked.values())
    merged = _load("member_id", {one for some in people.values() if len(some) > 1 for one in some}, [entries.MERGED])
    for each, member_id in unasked.items():
        pairs = [{one, row.reference} for one in people[member_id] for row in _by_then(each, merged[one])]
        each.accounts = {member_id}
        for _ in pairs:
            each.accounts.update(*(pair for pair in pairs if pair & each.accounts))
    return {each: each.accounts for each in subjects if each.accounts}


def _of_members(subjects: Sequence[Subject], *kinds: str) -> dict[Subject, list[Any]]:
    accounts = _accounts(subjects)
    rows = _load("member_id", set().union(*accounts.values()), kinds)
    return {each: _by_then(each, (row for one in some for row in rows[one])) for each, some in accounts.items()}


def _of_targets(subjects: Sequence[Subject], *kinds: str) -> dict[Subject, list[Any]]:
    """Reports and scores arrive in any order of dates, and all that the ledger had of them counts."""
    rows = _load("target", {stream_of(*each.name) for each in subjects}, kinds)
    return {each: [row for row in rows[stream_of(*each.name)] if row.position <= each.position] for each in subjects}


def _counted(query: str, subjects: Sequence[Subject], asked: Sequence[tuple[Any, ...]], most: int) -> Numbers:
    found = Counter[Any]()
    for place, count in db.rows(SQL[query], [most, *map(list, zip(*asked, strict=True))]) if asked else ():
        found[subjects[place]] += count
    return dict(found)


def _posts(subjects: Sequence[Subject], most: int, span: timedelta | None = None) -> Numbers:
    accounts = _accounts(subjects)
    asked = [
        (place, member_id, each.at - span if span and each.at - EVER > span else EVER, each.at, _horizon(each))
        for place, each in enumerate(subjects)
        for member_id in accounts.get(each, ())
    ]
    return _counted("posts", subjects, asked, most)


def _same_text(subjects: Sequence[Subject], most: int) -> Numbers:
    digests = entries.digests([each.text for each in subjects])
    asked = [
        (place, digest, stream_of(*each.name), each.at, _horizon(each))
        for place, (each, digest) in enumerate(zip(subjects, digests, strict=True))
        if digest
    ]
    return {each: others + 1 for each, others in _counted("copies", subjects, asked, most).items()}


def _age(subjects: Sequence[Subject], most: int) -> Numbers:
    joined = _of_members(subjects, entries.JOINED)
    return {each: (each.at - min(row.at for row in rows)) / HOUR for each, rows in joined.items() if rows}


def _strikes(subjects: Sequence[Subject], most: int) -> Numbers:
    versions = {
        each: {(row.kind, row.reference): int(row.value) for row in sorted(rows, key=lambda row: row.value)}
        for each, rows in _of_members(subjects, ACTION, SUSPENSION).items()
    }
    states: dict[Any, Any] = past.at_versions(then for some in versions.values() for then in some.items())
    return {
        each: sum(
            not is_automation(one.decided_by)
            for one in standing.stood((states[then] for then in some.items()), each.at)
        )
        for each, some in versions.items()
    }


def _points(subjects: Sequence[Subject], most: int) -> Numbers:
    found: Numbers = {}
    for each, rows in _of_targets(subjects, entries.POINTS, entries.CLOSED, entries.REOPENED).items():
        last = {row.reference: row.kind for row in rows}
        found[each] = sum(row.value for row in rows if last[row.reference] != entries.CLOSED)
    return found


def scores(subjects: Sequence[Subject], name: str) -> Numbers:
    """The latest of each, unless the text has changed since it was given. An edit has none."""
    scored = _of_targets([each for each in subjects if each.trigger not in language.writings()], entries.SCORE)
    latest = {each: row for each, rows in scored.items() for row in rows if row.reference == name}
    earlier = {each: (each.name, row.position) for each, row in latest.items() if row.position < each.position}
    states = past.at_positions(set(earlier.values()))
    texts = {each: text_of(states[then]).stored if then in states else "" for each, then in earlier.items()}
    return {each: row.value for each, row in latest.items() if each not in texts or texts[each] == each.text.stored}


# Each takes subjects, and a number at which it may stop counting.
COUNTS: dict[str, Callable[[Sequence[Subject], int], Numbers]] = {
    "member_age_hours": _age,
    "member_posts": _posts,
    "posts_last_hour": lambda subjects, most: _posts(subjects, most, HOUR),
    "same_text_last_hour": _same_text,
    "strikes": _strikes,
    "report_points": _points,
}
