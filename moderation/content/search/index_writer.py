"""Writing the index. It always copies the state as it is now, so doing a thing twice or late does no harm."""

from collections.abc import Collection, Iterator

from ledger import db
from ledger.db import locks
from ledger.formats.ids import stream_of
from ledger.runtime.conf import options
from moderation.content.events import THREAD
from moderation.content.search import loader, text
from moderation.content.search.loader import Entry

SQL = db.queries(__file__, "indexing")


def take_turn() -> None:
    """Lock the index. Call it before reading anything, or a rebuild could write an older state over a newer one."""
    locks.serialize("search index")


def index(streams: Collection[bytes]) -> None:
    """Index these aggregates, in a transaction that has called `take_turn`."""
    groups = list(loader.groups(streams))
    # In one call, since taking more while holding some could deadlock with a sanction or an erasure.
    locks.shared({guard for group in groups for content in loader.load(group) for guard in _guards(content)})
    for group in groups:
        # Loaded again under the locks: an erasure may have come between.
        contents = loader.load(group)
        parts = {content.stream: [] if content.text is None else text.parts(content.text) for content in contents}
        db.rows(SQL["trim"], [list(parts), [len(each) for each in parts.values()]])
        rows = [_row(content, *part) for content in contents for part in enumerate(parts[content.stream])]
        if rows:
            language = options.search_language
            db.rows(SQL["store"], [language, language, *map(list, zip(*rows, strict=True))])


def _guards(content: Entry) -> Iterator[locks.Guard]:
    yield from content.state.guards()
    if content.setting.author_user_id:
        yield locks.member(content.setting.author_user_id)


def _row(content: Entry, part: int, words: str) -> db.Row:
    state, setting = content.state, content.setting
    title = "" if state.aggregate_type == THREAD else text.prepared(setting.title or "")
    thread_stream = stream_of(THREAD, content.thread_id) if content.thread_id else content.stream
    thread = thread_stream, setting.version, setting.category_id
    return content.stream, part, state.aggregate_type, state.created_at, *thread, content.concealed, title, words
