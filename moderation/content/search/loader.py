"""Threads and posts as the ledger has them now, whatever has happened to their tables."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple, cast

from ledger import entities
from ledger.entities import Head
from ledger.formats import limits
from ledger.formats.ids import stream_of
from moderation.content.events import THREAD
from moderation.content.models import Post, Thread
from moderation.content.search.text import TITLE_CHARACTERS


class Setting(NamedTuple):
    """What a post takes from its thread. The default is a thread that the ledger never saw."""

    version: int = 0
    title: str | None = None
    author_user_id: str | None = None
    category_id: str | None = None
    hidden: bool = False
    deleted: bool = False


class Content(NamedTuple):
    stream: bytes
    state: Thread | Post
    thread_id: str
    setting: Setting

    @property
    def text(self) -> str | None:
        return self.state.title if isinstance(self.state, Thread) else self.state.body

    @property
    def concealed(self) -> bool:
        return self.state.hidden or self.state.deleted or self.setting.hidden or self.setting.deleted


def groups(streams: Collection[bytes]) -> Iterator[list[Head]]:
    """The heads of those that exist, in groups that are small enough to load at once."""
    return limits.in_pages(entities.heads_of(streams), size=lambda head: head.largest)


def load(group: list[Head]) -> list[Content]:
    states = cast("dict[bytes, Thread | Post]", entities.at_heads(group))
    thread_ids = {
        stream: state.id if isinstance(state, Thread) else state.thread_id for stream, state in states.items()
    }
    settings = _settings(set(thread_ids.values()))
    return [
        Content(stream, state, thread_ids[stream], settings.get(thread_ids[stream], Setting()))
        for stream, state in states.items()
    ]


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
