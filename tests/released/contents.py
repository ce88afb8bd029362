"""Prints all that an installation knows, as JSON, so that two can be compared."""

import json
from hashlib import sha256

import django
import msgspec

django.setup()

from django.core.files.storage import default_storage  # noqa: E402

from ledger import reading, registry  # noqa: E402
from ledger.integrity import installation  # noqa: E402
from ledger.models import ChainHead  # noqa: E402


def digest(key):
    if not default_storage.exists(key):
        return None
    with default_storage.open(key) as file:
        return sha256(file.read()).hexdigest()


def entity(head):
    model = registry.model_of(head.aggregate_type)
    state = model.objects.get(id=head.aggregate_id) if model else None
    events = list(reading.history(head.aggregate_type, head.aggregate_id))
    return {
        "state": state.state() if state else {},
        "files": {key: digest(key) for key in state.stored_files()} if state else {},
        "hashes": [event.stored.audit_hash.hex()[:16] for event in events],
        "erased": [sorted(event.erased) for event in events],
    }


installation.prepare()
heads = ChainHead.objects.filter(fork_id="main", version__gt=0).order_by("aggregate_type", "aggregate_id")
print(json.dumps({f"{head.aggregate_type} {head.aggregate_id}": msgspec.to_builtins(entity(head)) for head in heads}))
