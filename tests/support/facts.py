"""Short ways to make platform facts, and to reach the real community's history."""

from datetime import timedelta
from pathlib import Path
from unittest import mock

import pytest
from django.utils import timezone
from msgspec.structs import replace

from ledger.log import relay
from ledger.operations.imports import Tally, import_lines
from ledger.recorder import NewEvent, record

SHARED_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def shared_data(name):
    if not (SHARED_DATA / name).exists():
        pytest.skip(f"../shared/data/{name} is not beside this checkout")
    return SHARED_DATA / name


def import_bicycles():
    tally = Tally()
    with shared_data("bicycles-meta/events.jsonl").open("rb") as file:
        import_lines(file, tally)
    relay.seal()
    return tally


def fact(event_type, aggregate_id, payload=None, **envelope):
    return NewEvent(event_type, event_type.partition(".")[0], aggregate_id, payload or {}, **envelope)


def record_as_first_release(*events):
    """As 0.1.0 stored them: a subject that was left out had no default."""
    with mock.patch("ledger.recorder.writer.__version__", "0.1.0"):
        return record(*(replace(event, subject_id=event.subject_id or None) for event in events))


def ago(**span):
    return timezone.now() - timedelta(**span)


def member(member_id="u1", username=None, **envelope):
    return fact("user.registered", member_id, {"username": username or f"name-of-{member_id}"}, **envelope)


def thread(thread_id="t1", title="A title", author="u1", **envelope):
    payload = {"author_user_id": author, "category_id": "general", "title": title}
    return fact("thread.created", thread_id, payload, **({"actor_id": author} | envelope))


def post(post_id="p1", body="A body", author="u1", thread_id="t1", **envelope):
    payload = {"thread_id": thread_id, "author_user_id": author, "body": body}
    return fact("post.created", post_id, payload, **({"actor_id": author} | envelope))


def edit(post_id="p1", body="An edited body", **envelope):
    return fact("post.updated", post_id, {"body": body}, **envelope)


def item(item_id="l1", fields=None, author="u1", kind="listing", occurred_at=None, **more):
    payload = {"kind": kind, "author_user_id": author, "fields": {"title": "A bike"} if fields is None else fields}
    return NewEvent("content.item.created", "content.item", item_id, payload | more, author, occurred_at)


def item_fact(change, item_id="l1", payload=None, **envelope):
    return NewEvent(f"content.item.{change}", "content.item", item_id, payload or {}, **envelope)


def merge(member_id, into):
    return fact("user.merged", member_id, {"into_user_id": into})


def reassign(post_id="p1", to="u2", body="A body", **envelope):
    return fact("post.reassigned", post_id, {"author_user_id": to, "body": body}, **envelope)


def order(order_id="o1", payload=None, **envelope):
    return fact("order.placed", order_id, payload, **envelope)
