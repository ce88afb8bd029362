"""The stated limits."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

MIB = 1024 * 1024

PAYLOAD_BYTES = MIB
PAYLOAD_DEPTH = 64
BATCH_EVENTS = 1000
BATCH_BYTES = 16 * MIB
ID_CHARACTERS = 512
PAGE_ROWS = 1000
# A body from somebody who has not logged in.
STRANGERS_BYTES = 64 * 1024
# A form in the admin, apart from its files.
FORM_BYTES = 2 * MIB
# A version is a PostgreSQL integer, and a position a bigint.
LAST_VERSION = 2**31 - 1
LAST_POSITION = 2**62
# How much payload one read brings into memory.
READ_BYTES = 2 * MIB


def in_pages(
    items: Iterable[T], *, size: Callable[[T], int] = lambda item: 0, most: int | None = None, budget: int | None = None
) -> Iterator[list[T]]:
    """Lists of at most `most` items, that each end with the item that uses up the budget: by default, one read."""
    page: list[T] = []
    used = 0
    for item in items:
        page.append(item)
        if (used := used + size(item)) >= (budget or READ_BYTES) or len(page) == most:
            yield page
            page, used = [], 0
    if page:
        yield page
