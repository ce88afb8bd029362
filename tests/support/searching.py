"""Searching as a caller does, and the acts that change what is found."""

from django.db import transaction

from ledger import erasure
from ledger.db import locks
from ledger.models import DataKey
from ledger.recorder import WorkflowEvent, record
from moderation.content import events
from tests.support.delivery import deliver

_MODERATED = {
    "post.hidden": events.PostHidden,
    "post.restored": events.PostRestored,
    "thread.hidden": events.ThreadHidden,
    "thread.restored": events.ThreadRestored,
}


def delivered(*new_events):
    receipts = record(*new_events)
    deliver()
    return receipts


def moderated(event_type, target_id):
    return WorkflowEvent(target_id, _MODERATED[event_type]("a1", event_type.partition(".")[0], target_id, "Why"))


def hits(client, q, **query):
    """Every page."""
    response, found = client.get("search/", q=q, **query), []
    while True:
        assert response.status_code == 200, response.content
        found += response.json()["results"]
        if not response.json()["next"]:
            return found
        response = client.get(response.json()["next"])


def ids(client, q, **query):
    return [hit["aggregate_id"] for hit in hits(client, q, **query)]


@transaction.atomic
def erase_member(member_id):
    erasure.close_member(member_id, cause="test")
    erasure.destroy_keys(DataKey.objects.filter(owner=member_id).values_list("key_id", flat=True), cause="test")


@transaction.atomic
def erase_content(aggregate_id, thread_id="t1"):
    locks.exclusive([locks.thread(thread_id)])
    keys = DataKey.objects.filter(aggregate_id=aggregate_id)
    erasure.destroy_keys(keys.values_list("key_id", flat=True), cause="test")
