"""Parts of a polling pass or a backfill that platform modules share."""

from collections.abc import Callable, Collection, Sequence
from time import time
from typing import NamedTuple

from moderation.connectors.interface import Cursor, Page, Site
from moderation.connectors.records import FLAG

MOST_OPEN_FLAGS = 100_000


class Stage(NamedTuple):
    # Its own cursor is kept under this name, from one pass to the next.
    name: str
    read: Callable[[Cursor], Page]
    # After so many pages, it goes on in the next pass.
    most_pages: int | None = None


def next_page(cursor: Cursor, stages: Sequence[Stage]) -> Page:
    """Read the stages one after the other."""
    index, pages = cursor.get("stage", 0) % len(stages), cursor.get("pages", 0) + 1
    stage = stages[index]
    page = stage.read(cursor.get(stage.name, {}))
    if not page.more or pages == stage.most_pages:
        index, pages = index + 1, 0
    cursor = cursor | {stage.name: page.cursor, "stage": index % len(stages), "pages": pages}
    return page._replace(cursor=cursor, more=index < len(stages))


def open_flags(site: Site) -> set[str]:
    return set(site.known(FLAG, "", MOST_OPEN_FLAGS))


def compare_flags(site: Site, cursor: Cursor, open_there: Collection[str]) -> tuple[list[str], list[str], Cursor]:
    """The flags that are open only there, those that are open only here, and the next cursor.

    Each is given only once an hour, since a flag may stay open here after the platform has closed it.
    """
    hour = int(time() // 3600)
    given = cursor if cursor.get("hour") == hour else {}
    there, here = set(open_there), open_flags(site)
    only = {"there": sorted(there - here), "here": sorted(here - there)}
    new_there, new_here = (sorted(set(ids).difference(given.get(side, ()))) for side, ids in only.items())
    return new_there, new_here, {**only, "hour": hour}
