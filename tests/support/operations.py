"""Operators' acts, done in the test's own process."""

import io

from django.core.management import call_command
from django.db import transaction

from ledger import erasure
from ledger.db import locks
from ledger.log import relay, tree
from ledger.models import DataKey
from ledger.store import event_store


def command(*arguments):
    """Run a command, and give what it printed."""
    output = io.StringIO()
    call_command(*map(str, arguments), stdout=output)
    return output.getvalue()


def back_up(file):
    """With the keys where `restore` looks for them."""
    return command("backup", file, "--keys", f"{file}.keys")


def archive_all():
    return command("archive", "--before", "2999-01-01")


@transaction.atomic
def erase(member_id):
    locks.exclusive([locks.member(member_id)])
    erasure.close_member(member_id, cause="test")
    erasure.destroy_keys(list(DataKey.objects.filter(owner=member_id).values_list("key_id", flat=True)), cause="test")


def sealed_events(size=None):
    """The log's stored events, from the start."""
    relay.seal()
    events, size = [], size or tree.size()
    while len(events) < size:
        events += event_store.sealed(len(events), size - len(events))
    return events
