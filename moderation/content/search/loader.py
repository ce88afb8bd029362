"""Searched content as the ledger has them now, whatever has happened to their tables."""

from collections.abc import Collection, Iterator
from typing import NamedTuple, cast

from ledger import entities, registry
from ledger.aggregates import Aggregate
from ledger.entities import Head
from ledger.formats import limits
from moderation.content.events import THREAD
from moderation.content.models import Thread
from moderation.content.search.text import TITLE_CHARACTERS

TYPES = [name for name, content in registry.contents().items() if content.searched]
# Stands in for a thread that the ledger never saw.
_UNSEEN = Thread()


class Entry(NamedTuple):
    stream: bytes
    state: Aggregate
    thread_id: str | None
    thread: Thread
    private: bool
    # All that it is part of.
    above: list[Aggregate]

    @property
    def text(self) -> str | None:
        """Private content has an entry with no words, so that it follows its thread if that becomes public."""
        return "" if self.private else self.state.content_text

    @property
    def title(self) -> str | None:
        return None if self.private else self.thread.title and self.thread.title[:TITLE_CHARACTERS]

    @property
    def category_id(self) -> str | None:
        return getattr(self.state, "category_id", None) or self.thread.category_id

    @property
    def hidden(self) -> bool:
        return any(getattr(each, "hidden", False) for each in (self.state, *self.above))

    @property
    def deleted(self) -> bool:
        return any(getattr(each, "deleted", False) for each in (self.state, *self.above))

    @property
    def concealed(self) -> bool:
        return self.hidden or self.deleted


def groups(streams: Collection[bytes]) -> Iterator[list[Head]]:
    """The heads of those that exist, in groups that are small enough to load at once."""
    return limits.in_pages(entities.heads_of(streams), size=lambda head: head.largest)


def load(group: list[Head]) -> list[Entry]:
    states = entities.at_heads(group)
    known = entities.with_ancestors({(state.aggregate_type, state.id): state for state in states.values()})
    entries = []
    for stream, state in states.items():
        line = [known[name] for name in entities.lineage((state.aggregate_type, state.id), known) if name in known]
        thread_id, private = _thread_of(state), any(getattr(each, "private", False) for each in line)
        thread = cast("Thread", known.get((THREAD, thread_id or ""), _UNSEEN))
        entries.append(Entry(stream, state, thread_id, thread, private, line[1:]))
    return entries


def _thread_of(state: Aggregate) -> str | None:
    kind, thread_id = state.parent() or (state.aggregate_type, state.id)
    return thread_id if kind == THREAD else None
