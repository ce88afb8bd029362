"""Writing the index. It always copies the state as it is now, so doing a thing twice or late does no harm."""

from collections.abc import Collection, Iterator

from ledger import db
from ledger.db import locks
from ledger.formats.ids import stream_of
from moderation.content.events import THREAD
from moderation.content.search import loader, text
from moderation.content.search.lexicon import Lexicon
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
        pending = [(content, *part) for content in contents for part in enumerate(parts[content.stream])]
        if pending:
            vectors = _vectors({each for content, _, words in pending for each in (_title(content), words)})
            rows = [(*_row(content, part), vectors[_title(content)], vectors[own]) for content, part, own in pending]
            db.rows(SQL["store"], list(map(list, zip(*rows, strict=True))))


def _guards(content: Entry) -> Iterator[locks.Guard]:
    yield from content.state.guards()
    yield from map(locks.member, content.state.former_authors())
    if content.thread.author_user_id:
        yield locks.member(content.thread.author_user_id)


def _vectors(texts: set[str]) -> dict[str, str]:
    split = {each: text.split(each) for each in texts}
    lexicon = Lexicon(split.values())
    return {each: lexicon.vector(written) for each, written in split.items()}


def _title(content: Entry) -> str:
    return "" if content.state.aggregate_type == THREAD else content.title or ""


def _row(content: Entry, part: int) -> db.Row:
    state = content.state
    thread_stream = stream_of(THREAD, content.thread_id) if content.thread_id else content.stream
    thread = thread_stream, content.thread.version, content.category_id
    return content.stream, part, state.aggregate_type, state.created_at, *thread, content.concealed
