"""A real community's history, many times over under fresh ids."""

import io
import itertools
import json
import os

from tests.support.facts import SHARED_DATA

SOURCE = SHARED_DATA / "bicycles-meta/events.jsonl"
COPIES = int(os.environ.get("REAL_COPIES", "12"))
_copies = itertools.count()


def lines(copies=COPIES):
    """A file in the import format. No two calls share an id."""
    facts = list(map(json.loads, SOURCE.read_bytes().splitlines()))
    renamed = (_renamed(fact, f"-{copy}") for copy in itertools.islice(_copies, copies) for fact in facts)
    return io.BytesIO(b"".join(json.dumps(fact, separators=(",", ":")).encode() + b"\n" for fact in renamed))


def _renamed(fields, ending):
    def renamed(name, value):
        if name == "payload":
            return _renamed(value, ending)
        is_id = name in ("idempotency_key", "username") or (name.endswith("_id") and name != "category_id")
        return value + ending if is_id and value else value

    return {name: renamed(name, value) for name, value in fields.items()}
