"""Changing the signing key and the master key.

A new key is on the disk before the database names it, and no key that opens or checks anything is removed. So
running processes and older backups keep working, and a rotation that was cut short is finished by running it again.
"""

import time
from typing import Any

from django.db import transaction

from ledger import db
from ledger.db import locks
from ledger.errors import Misconfigured
from ledger.formats.ids import new_id
from ledger.formats.signed_notes import Signer, Verifier
from ledger.jobs.models import Job
from ledger.keys import keyring
from ledger.log import relay
from ledger.models import DataKey, Installation
from ledger.operations.keys.events import DataKeysRewrapped, MasterKeyRotated, SigningKeyRotated
from ledger.recorder import WorkflowEvent, record

SQL = db.queries(__file__, "rotation")
BATCH = 5000


@transaction.atomic
def rotate_signing_key() -> Verifier:
    """Switch to a new signing key, and give its verifier. The log keeps its origin."""
    locks.serialize("relay")
    relay.trusted_frontier()
    retiring = Installation.objects.get().verifier_key
    if str(keyring.signer().verifier) == retiring:
        replace_signer(Signer.generate(keyring.signer().verifier.name), generated_by="keys generate signing")
    verifier = keyring.signer().verifier
    Installation.objects.update(verifier_key=str(verifier))
    record(WorkflowEvent(new_id(), SigningKeyRotated(retiring, str(verifier))))
    return verifier


def replace_signer(new: Signer, *, generated_by: str) -> None:
    """Retire the signing key and write the new one. The caller holds the relay's lock."""
    _require_own_files(keyring.SIGNING, keyring.RETIRED, generated_by=generated_by)
    keyring.RETIRED.write("\n".join(map(str, keyring.verifiers())))
    keyring.SIGNING.write(new.secret_text())


def check_master_can_rotate() -> None:
    if keyring.MASTER.is_from_environment() and _needs_new_master_key():
        _require_own_files(keyring.MASTER, generated_by="keys generate master")


def master_key_step(job: Job) -> bool:
    """Name the new key, wait for the writers that may still use the old one, and rewrap until none is stale."""
    locks.serialize("master key")
    cursor = job.cursor
    if not cursor:
        job.result = {"master_id": _switch_master_key(), "rewrapped": 0}
        job.total = DataKey.objects.count()
        cursor["after"] = ""
        return False
    if not _earlier_writers_are_done(cursor):
        time.sleep(0.1)
        return False
    master = keyring.master_key(Installation.objects.get().master_id)
    last = db.rows(SQL["page_end"], [cursor["after"], BATCH - 1])
    job.result["rewrapped"] += _rewrap(cursor["after"], last[0][0] if last else "~", master)
    job.done = min(job.done + BATCH, job.total or 0)
    cursor["after"] = last[0][0] if last else ""
    if last:
        return False
    if db.rows(SQL["any_stale"], [master.id]):
        time.sleep(0.1)
        return False
    job.result["master_id"] = master.id
    record(WorkflowEvent(new_id(), DataKeysRewrapped(**job.result)))
    return True


def _needs_new_master_key() -> bool:
    """False while a rotation is unfinished: the database names an older key, or data keys await rewrapping."""
    master_id = Installation.objects.get().master_id
    return keyring.current_master_key().id == master_id and not db.rows(SQL["any_stale"], [master_id])


def _switch_master_key() -> str:
    if _needs_new_master_key():
        _require_own_files(keyring.MASTER, generated_by="keys generate master")
        keyring.MASTER.write("\n".join([keyring.new_master_key(), *keyring.MASTER.read().split()]))
    retiring, master_id = Installation.objects.get().master_id, keyring.current_master_key().id
    if master_id != retiring:
        Installation.objects.update(master_id=master_id)
        record(WorkflowEvent(new_id(), MasterKeyRotated(retiring, master_id)))
    return master_id


def _earlier_writers_are_done(cursor: dict[str, Any]) -> bool:
    if cursor.get("writers") != []:
        writing = {transaction_id for (transaction_id,) in db.rows(SQL["writers"])}
        cursor["writers"] = sorted(writing.intersection(cursor.get("writers", writing)))
    return not cursor["writers"]


def _rewrap(after: str, last: str, master: keyring.MasterKey) -> int:
    stale, masters = db.rows(SQL["lock_stale"], [after, last, master.id]), keyring.master_keys()
    wrapped = [
        master.wrap((masters.get(old_id) or keyring.master_key(old_id)).unwrap(old, key_id), key_id)
        for key_id, old_id, old in stale
    ]
    if stale:
        db.rows(SQL["rewrap"], [master.id, [key_id for key_id, _, _ in stale], wrapped])
    return len(stale)


def _require_own_files(*secrets: keyring.Secret, generated_by: str) -> None:
    for secret in secrets:
        if secret.is_from_environment():
            raise Misconfigured(
                f"The {secret.label} is set by the environment, which a command cannot change. Give every process "
                f"the values that `modledger {generated_by}` prints, restart them, and then run this again."
            )
