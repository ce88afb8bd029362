"""Adding and removing a witness."""

from hashlib import sha256

from rest_framework import serializers

from ledger import entities
from ledger.acts import Act
from ledger.acts.inputs import Input
from ledger.db import locks
from ledger.delivery.http import addresses
from ledger.delivery.witnesses import events, signing_keys
from ledger.delivery.witnesses.models import Contact, Witness
from ledger.errors import Invalid, InvalidTransition
from ledger.formats.cosignatures import WitnessKey
from ledger.keys import keyring
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work

# With more of the longest signatures, a checkpoint would outgrow what `verify` reads.
MOST = 16


class WitnessInput(Input):
    url = serializers.CharField(label="URL", help_text="Its submission prefix: what comes before /add-checkpoint.")
    key = serializers.CharField(max_length=2100, help_text="Its verifier key, as NAME+ID+KEY.")


@unit_of_work
def add(*, url: str, key: str) -> Witness:
    url, parsed = url.rstrip("/").removesuffix("/add-checkpoint"), WitnessKey.parse(key, "key")
    if addresses.checked(url).authorization or "?" in url or "#" in url:
        raise Invalid("Must have no user name, query or fragment.", field="url")
    witness_id = sha256(str(parsed).encode()).hexdigest()[:16]
    locks.serialize("witnesses")
    if Contact.objects.filter(id=witness_id).exists():
        raise InvalidTransition("This witness is asked already. To change its URL, remove it first.", field="key")
    if Contact.objects.count() >= MOST:
        raise InvalidTransition(f"A log has at most {MOST} witnesses. Remove one first.")
    witness = record_steps(WorkflowEvent(witness_id, events.WitnessAdded(url, str(parsed))))
    Contact.objects.create(id=witness_id, name=parsed.name, **signing_keys.kept(witness_id, keyring.signer()))
    return witness


@unit_of_work
def remove(*, witness_id: str) -> Witness:
    locks.serialize("witnesses")
    if entities.lock(Witness, witness_id).removed:
        raise InvalidTransition("The witness was already removed.")
    contact = Contact.objects.filter(id=witness_id)
    alarm = contact.values_list("alarm", flat=True).first()
    contact.delete()
    return record_steps(WorkflowEvent(witness_id, events.WitnessRemoved(alarm or None)))


ADD = Act(
    "add",
    "Add a witness",
    events.MANAGE,
    add,
    WitnessInput,
    status=201,
    explanation="It gets the log's size and hashes, and no event. Its operator must first enter our origin and key.",
    done="The witness is added. It is asked within a few seconds.",
)
REMOVE = Act(
    "delete",
    "Remove",
    events.MANAGE,
    remove,
    subject="witness_id",
    explanation="It is no longer asked, and new proofs and bundles lack its cosignature. It keeps what it has seen.",
    done="The witness is removed.",
    when=lambda witness: not witness.removed,
    dangerous=True,
)
