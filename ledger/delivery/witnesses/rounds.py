"""A round: every witness that is due gets the same checkpoint, each on a thread of its own."""

import logging
from contextlib import closing, suppress
from datetime import timedelta
from threading import Thread

from django.db import connection, transaction
from django.db.models import Q
from django.utils import timezone

from ledger import db, entities
from ledger.db import locks
from ledger.delivery import retries
from ledger.delivery.witnesses import protocol, signing_keys
from ledger.delivery.witnesses.models import Contact, Cosignature, Witness
from ledger.errors import LedgerError
from ledger.formats.checkpoint import Checkpoint
from ledger.formats.cosignatures import WitnessKey
from ledger.keys import keyring
from ledger.log import cosigned, tree
from ledger.runtime.conf import options

# An idle log is shown again this often. That renews the cosignature's time, and exposes a rollback.
REFRESH = timedelta(hours=1)
LONGEST_REST_SECONDS = 300
# One request, one more after a 403, and one more after a 409.
MOST_REQUESTS = 3

logger = logging.getLogger(__name__)


def start(*, everyone: bool = False) -> list[Thread]:
    """With `everyone`, also ask those that are up to date."""
    now = timezone.now()
    rested = Contact.objects.filter(rests_until__lte=now)
    if not rested.exists():
        return []
    checkpoint = tree.latest_checkpoint()
    current = Q(cosignatures__note=checkpoint.note, error="", asked_at__gt=now - REFRESH)
    due = rested if everyone else rested.exclude(id__in=Contact.objects.filter(current))
    lease = now + timedelta(seconds=MOST_REQUESTS * options.webhook_timeout_seconds + cosigned.ROUND_SECONDS)
    threads = [
        Thread(target=_visit, args=(contact, checkpoint), name="witness", daemon=True)
        for contact in due
        if rested.filter(id=contact.id).update(rests_until=lease)
    ]
    for thread in threads:
        thread.start()
    return threads


def _visit(contact: Contact, checkpoint: Checkpoint) -> None:
    # After an outage the lease runs out, and a later round asks again.
    with closing(connection), suppress(*db.OUTAGES):
        try:
            _keep(contact, checkpoint, _ask(contact, checkpoint))
        except (retries.Refused, LedgerError) as refusal:
            _note(contact, refusal)


def _ask(contact: Contact, checkpoint: Checkpoint) -> protocol.Cosigned:
    witness, signers = entities.get(Witness, contact.id), signing_keys.to_try(contact)
    # Signing whatever the table holds would give our signature to anybody who can write to the database.
    if checkpoint.origin != signers[0].verifier.name or not checkpoint.is_signed_by(keyring.verifiers()):
        raise retries.Refused("It was not asked: the latest checkpoint is not signed by this installation's key.")
    old = min(contact.size or 0, checkpoint.size)
    return protocol.ask(witness.url, WitnessKey.parse(witness.key), checkpoint, old=old, signers=signers)


@transaction.atomic
def _keep(contact: Contact, checkpoint: Checkpoint, answer: protocol.Cosigned) -> None:
    locks.serialize("witnesses")
    row, now = Contact.objects.filter(id=contact.id), timezone.now()
    settled = {"asked_at": now, "rests_until": now, "failures": 0, "error": "", "alarm": ""}
    if not row.update(size=checkpoint.size, cosigned_at=answer.at, **settled):
        return
    if contact.verifier_key != str(answer.accepted.verifier):
        row.update(**signing_keys.kept(contact.id, answer.accepted))
    signed = {"note": checkpoint.note, "signature": answer.signature}
    Cosignature.objects.update_or_create(contact=contact, size=checkpoint.size, defaults=signed)
    Cosignature.objects.exclude(size__in=Contact.objects.exclude(size=None).values("size")).delete()


def _note(contact: Contact, refusal: Exception) -> None:
    now, failures = timezone.now(), contact.failures + 1
    alarm = str(refusal) if isinstance(refusal, protocol.Disputed) else contact.alarm
    if alarm and not contact.alarm:
        logger.error("The witness %s has seen another history. %s", contact.name, alarm)
    rest = timedelta(seconds=min(retries.delay(failures), LONGEST_REST_SECONDS))
    Contact.objects.filter(id=contact.id).update(
        asked_at=now, rests_until=now + rest, failures=failures, error=str(refusal), alarm=alarm
    )
