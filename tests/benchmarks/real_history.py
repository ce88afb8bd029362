"""A real community's history, many times over under fresh ids."""

import io
import itertools
import json
import os

from tests.support.facts import shared_data

COPIES = int(os.environ.get("REAL_COPIES", "12"))
_copies = itertools.count()


def facts():
    return list(map(json.loads, shared_data("bicycles-meta/events.jsonl").read_bytes().splitlines()))


def lines(copies=COPIES):
    """A file in the import format. No two calls share an id."""
    real = facts()
    renamed = (_renamed(fact, f"-{copy}") for copy in itertools.islice(_copies, copies) for fact in real)
    return io.BytesIO(b"".join(json.dumps(fact, separators=(",", ":")).encode() + b"\n" for fact in renamed))


def _renamed(fields, ending):
    def renamed(name, value):
        if name == "payload":
            return _renamed(value, ending)
        is_id = name in ("idempotency_key", "username") or (name.endswith("_id") and name != "category_id")
        return value + ending if is_id and value else value

    return {name: renamed(name, value) for name, value in fields.items()}
