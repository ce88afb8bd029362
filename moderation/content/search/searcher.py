"""Answering a search."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import datetime
from typing import Annotated, Any, NamedTuple

import msgspec
from django.db import transaction
from django.utils.safestring import SafeString

from ledger import access, db, registry
from ledger.errors import Invalid
from ledger.formats.ids import check_text, checked_id, stream_of
from moderation.content.events import THREAD
from moderation.content.models import READERS
from moderation.content.search import excerpts, loader, query, text
from moderation.content.search.loader import Entry

SEARCH = access.permission("search.search", "Search threads, posts and items", roles=READERS, reads_only=True)
FIND_CONCEALED = access.permission(
    "search.find_concealed", "Find hidden and deleted content", roles=[access.MODERATOR], reads_only=True
)

_FROM_START = """aggregate_type = %(type)s
    AND (%(time)s::timestamptz IS NULL OR (created_at, stream) < (%(time)s, %(stream)s::bytea))
    ORDER BY created_at DESC, stream DESC"""
_MATCHES = """words @@ %(query)s::tsquery AND (%(concealed)s OR NOT concealed)
    AND (%(category)s::text IS NULL OR category_id = %(category)s)"""
SQL = db.queries(__file__, "finding", from_start=_FROM_START, matches=_MATCHES)
QUERY_CHARACTERS = 1000
# This many matches of each type are ranked together, newest first. Older matches follow in the same way.
WINDOW = 2000
# For common words, a window also ends after this many documents. It then costs the same however many there are.
SPAN = 20_000

Moment = Annotated[datetime, msgspec.Meta(tz=True)]
# Results are in descending order of rank, time and stream.
Place = tuple[float, Moment, bytes]


class Window(msgspec.Struct, array_like=True):
    """Documents of one type, newest first: those after one time and stream, up to another."""

    start: tuple[Moment, bytes] | None = None
    end: tuple[Moment, bytes] | None = None
    is_common: bool = False


class Cursor(msgspec.Struct, array_like=True):
    # For each aggregate type with matches left.
    windows: dict[str, Window]
    last: Place | None = None


class Hit(NamedTuple):
    aggregate_type: str
    aggregate_id: str
    thread_id: str | None
    # An item's.
    kind: str | None
    title: str | None
    category_id: str | None
    author_user_id: str | None
    created_at: datetime
    # True of a post also when it is true of its thread.
    hidden: bool
    deleted: bool
    rank: float
    # Escaped HTML, with the words found in <mark>.
    excerpt: SafeString


class Results(NamedTuple):
    hits: list[Hit]
    cursor: str | None


@transaction.atomic
def search(
    *,
    by: access.Principal,
    q: str,
    limit: int,
    cursor: str | None = None,
    aggregate_type: str | None = None,
    thread_id: str | None = None,
    category_id: str | None = None,
) -> Results:
    access.require(by, SEARCH)
    if len(q) > QUERY_CHARACTERS:
        raise Invalid(f"Must be at most {QUERY_CHARACTERS:,} characters long.", field="q")
    check_text(q, "q")
    if aggregate_type not in (None, *loader.TYPES):
        raise Invalid(f"Must be one of: {', '.join(loader.TYPES)}.", field="aggregate_type")
    types = [name for name in readable_types(by) if aggregate_type in (None, name)]
    start = _decoded(cursor) if cursor else Cursor({name: Window() for name in types})
    start.windows = {name: window for name, window in start.windows.items() if name in types}
    tsquery, lexemes = query.parsed(q)
    asked = {
        "query": tsquery,
        "loose": query.in_any_order(tsquery),
        "concealed": by.has_perm(FIND_CONCEALED),
        "thread": None if thread_id is None else stream_of(THREAD, checked_id(thread_id, "thread_id")),
        "category": None if category_id is None else checked_id(category_id, "category_id"),
    }
    if not tsquery or not db.rows(SQL["begin"], asked)[0][0]:
        return Results([], None)
    matches, older = _matches(asked, start)
    left = sorted((match for match in matches if start.last is None or match[0] < start.last), reverse=True)
    following = Cursor(start.windows, left[limit - 1][0]) if len(left) > limit else Cursor(older)
    return Results(_hits(asked, left[:limit], lexemes), _encoded(following) if following.windows else None)


def readable_types(reader: access.Principal) -> list[str]:
    return [name for name in loader.TYPES if reader.has_perm(registry.read_permission(name))]


def _matches(asked: dict[str, Any], cursor: Cursor) -> tuple[list[tuple[Place, int]], dict[str, Window]]:
    """Each match's place and best part, and the next windows."""
    best: dict[bytes, tuple[Place, int]] = {}
    older = {}
    for aggregate_type, window in cursor.windows.items():
        for stream, part, time, rank in _read(asked | {"type": aggregate_type}, window, is_new=cursor.last is None):
            match = (rank, time, stream), part
            best[stream] = max(match, best.get(stream, match))
        if window.end:
            older[aggregate_type] = Window(window.end)
    return list(best.values()), older


def _read(asked: dict[str, Any], window: Window, *, is_new: bool) -> list[db.Row]:
    """A window's matches. Its first page sets its end, so that later changes move no match across that."""
    time, stream = window.start or (None, None)
    # Later pages leave room for the matches that have been added since.
    most = (WINDOW if is_new else 2 * WINDOW) + 1
    within = asked | {"time": time, "stream": stream, "span": SPAN, "rows": most}
    if is_new:
        window.is_common = _is_common(within)
        if window.is_common and not asked["thread"]:
            window.end = next(iter(db.rows(SQL["nth"], within)), None)
    db.rows(SQL["use_index_on_words"], [not window.is_common])
    end_time, end_stream = window.end or (None, None)
    rows = db.rows(SQL["window"], within | {"end_time": end_time, "end_stream": end_stream})
    if len(rows) == most:
        # The last one may have more parts, so it is left to the next window.
        rows = [row for row in rows if row[0] != rows[-1][0]] or rows
        window.end = rows[-1][2], rows[-1][0]
    return rows


def _is_common(within: dict[str, Any]) -> bool:
    """Whether to read the documents newest first, and not all that the index on words would give."""
    ((in_a_thousand, by_index),) = db.rows(SQL["sample"], within)
    return in_a_thousand * SPAN >= 1000 * WINDOW or (in_a_thousand > 1 and by_index > SPAN)


def _hits(asked: dict[str, Any], matches: list[tuple[Place, int]], lexemes: set[str]) -> list[Hit]:
    ranks = {stream: rank for (rank, _, stream), _ in matches}
    parts = {stream: part for (_, _, stream), part in matches}
    hits = {}
    for group in loader.groups(ranks):
        # The index lags a little, so check the current state: hidden or erased text must disappear at once.
        current = [each for each in loader.load(group) if each.text is not None and not each.private]
        allowed = [each for each in current if asked["concealed"] or not each.concealed]
        texts = [text.parts(each.text or "")[: parts[each.stream] + 1][-1] for each in allowed]
        for content, excerpt in zip(allowed, excerpts.of(texts, lexemes), strict=True):
            hits[content.stream] = _hit(content, ranks[content.stream], excerpt)
    return [hits[stream] for stream in ranks if stream in hits]


def _hit(content: Entry, rank: float, excerpt: SafeString) -> Hit:
    state = content.state
    return Hit(
        aggregate_type=state.aggregate_type,
        aggregate_id=state.id,
        thread_id=content.thread_id,
        kind=getattr(state, "kind", None),
        title=content.title,
        category_id=content.category_id,
        author_user_id=state.content_author,
        created_at=state.created_at,
        hidden=content.hidden,
        deleted=content.deleted,
        rank=rank,
        excerpt=excerpt,
    )


def _encoded(cursor: Cursor) -> str:
    return urlsafe_b64encode(msgspec.json.encode(cursor)).decode()


def _decoded(cursor: str) -> Cursor:
    try:
        return msgspec.json.decode(urlsafe_b64decode(cursor), type=Cursor)
    except (ValueError, msgspec.DecodeError, RecursionError):
        raise Invalid("Is not a cursor from a `next` link.", field="cursor") from None
