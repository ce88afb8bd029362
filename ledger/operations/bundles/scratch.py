"""Notes on a bundle that would not fit in memory. They spill to a temporary file, which has no name."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from ledger import db

SQL = db.queries(__file__, "scratch")
Scratch = sqlite3.Connection


@contextmanager
def opened() -> Iterator[Scratch]:
    with closing(sqlite3.connect("")) as scratch:
        scratch.executescript(SQL["tables"])
        yield scratch
