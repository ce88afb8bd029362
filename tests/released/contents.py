"""Prints all that an installation knows, as JSON, so that two can be compared. It takes a release's folder."""

import json
import sys
from hashlib import sha256
from pathlib import Path

import django
import msgspec

django.setup()

from django.core.files.storage import default_storage  # noqa: E402
from django.test import Client  # noqa: E402

from ledger import reading, registry  # noqa: E402
from ledger.delivery import credentials  # noqa: E402
from ledger.delivery.models import Subscriber  # noqa: E402
from ledger.integrity import installation  # noqa: E402
from ledger.keys.vault import Vault  # noqa: E402
from ledger.models import ChainHead  # noqa: E402
from moderation.connectors import links  # noqa: E402
from moderation.transparency.database import link  # noqa: E402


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


def secrets():
    """Those that are stored beside the events, under keys of their own."""
    found = {
        each.id: [credentials.url_of(each), credentials.decrypt(Vault(), "secret", each.encrypted_secret)]
        for each in Subscriber.objects.exclude(encrypted_url="")
    }
    found |= {
        each.connection.id: [each.site.api_key, each.secret] for each in map(links.opened, links.Link.objects.all())
    }
    if link.Link.objects.exists():
        found["transparency database"] = link.token_and_salt()
    return found


def answer_to(token):
    return Client(headers={"Authorization": f"Bearer {token}"}).get("/api/v1/events/").status_code


installation.prepare()
heads = ChainHead.objects.filter(fork_id="main", version__gt=0).order_by("aggregate_type", "aggregate_id")
known = {f"{head.aggregate_type} {head.aggregate_id}": entity(head) for head in heads}
known["secrets"] = {"state": secrets()}
known["tokens"] = {"state": {file.name: answer_to(file.read_text()) for file in Path(sys.argv[1]).glob("*.token")}}
print(json.dumps(msgspec.to_builtins(known)))
