"""Searched content as the ledger has them now, whatever has happened to their tables."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple, cast

from ledger import entities, registry, visibility
from ledger.aggregates import Aggregate
from ledger.entities import Head
from ledger.formats import limits
from ledger.formats.ids import stream_of
from moderation.content.events import THREAD
from moderation.content.models import Thread
from moderation.content.search.text import TITLE_CHARACTERS

TYPES = [name for name, content in registry.contents().items() if content.searched]


class Setting(NamedTuple):
    """What a post takes from its thread. The default is a thread that the ledger never saw."""

    version: int = 0
    title: str | None = None
    author_user_id: str | None = None
    category_id: str | None = None
    hidden: bool = False
    deleted: bool = False


class Entry(NamedTuple):
    stream: bytes
    state: Aggregate
    thread_id: str | None
    setting: Setting
    private: bool

    @property
    def text(self) -> str | None:
        """Private content has an entry with no words, so that it follows its thread if that becomes public."""
        return "" if self.private else self.state.content_text

    @property
    def title(self) -> str | None:
        return None if self.private else self.setting.title

    @property
    def category_id(self) -> str | None:
        return getattr(self.state, "category_id", None) or self.setting.category_id

    @property
    def hidden(self) -> bool:
        return getattr(self.state, "hidden", False) or self.setting.hidden

    @property
    def deleted(self) -> bool:
        return getattr(self.state, "deleted", False) or self.setting.deleted

    @property
    def concealed(self) -> bool:
        return self.hidden or self.deleted


def groups(streams: Collection[bytes]) -> Iterator[list[Head]]:
    """The heads of those that exist, in groups that are small enough to load at once."""
    return limits.in_pages(entities.heads_of(streams), size=lambda head: head.largest)


def load(group: list[Head]) -> list[Entry]:
    states = entities.at_heads(group)
    thread_ids = {stream: _thread_of(state) for stream, state in states.items()}
    settings = _settings(set(filter(None, thread_ids.values())))
    public = set(visibility.public_among(states.values()))
    return [
        Entry(stream, state, thread_ids[stream], settings.get(thread_ids[stream] or "", Setting()), state not in public)
        for stream, state in states.items()
    ]


def _thread_of(state: Aggregate) -> str | None:
    kind, thread_id = state.parent() or (state.aggregate_type, state.id)
    return thread_id if kind == THREAD else None


def _settings(thread_ids: Iterable[str]) -> dict[str, Setting]:
    return {
        thread.id: Setting(
            thread.version,
            thread.title and thread.title[:TITLE_CHARACTERS],
            thread.author_user_id,
            thread.category_id,
            thread.hidden,
            thread.deleted,
        )
        for group in groups([stream_of(THREAD, thread_id) for thread_id in thread_ids])
        for thread in cast("Iterable[Thread]", entities.at_heads(group).values())
    }
