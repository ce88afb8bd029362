"""What apps register so that a member's export holds their part of the member's data."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple


class Item(NamedTuple):
    # JSON values and times. Never another member's personal data, nor who reported this one.
    fields: dict[str, Any]
    # A file of theirs: its key in Django's default storage, and the name that it should have.
    file: tuple[str, str] | None = None


# Takes the member's id, and yields in flat memory, at a cost that depends only on their own data.
Collect = Callable[[str], Iterable[Item]]


class Section(NamedTuple):
    title: str
    order: int
    collect: Collect


sections: dict[str, Section] = {}


def section(name: str, *, title: str, order: int = 50) -> Callable[[Collect], Collect]:
    def register(collect: Collect) -> Collect:
        sections[name] = Section(title, order, collect)
        return collect

    return register
