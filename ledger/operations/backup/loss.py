"""Going on after signed events were lost. A checkpoint must never be contradicted, so a new origin starts."""

from django.db import transaction

from ledger.db import locks
from ledger.errors import Damaged, InvalidTransition
from ledger.formats.checkpoint import Checkpoint
from ledger.formats.ids import new_id
from ledger.keys import keyring
from ledger.log import checkpoint_copies, relay, tree
from ledger.models import Installation
from ledger.operations.backup.events import LossAccepted
from ledger.operations.keys import rotation
from ledger.recorder import WorkflowEvent, record


def lost_checkpoint() -> Checkpoint | None:
    """A copied checkpoint that the database's log lacks or contradicts, if there is one."""
    origin = keyring.signer().verifier.name
    copied = [
        copy for copy in map(checkpoint_copies.latest, dict.fromkeys([tree.latest_checkpoint().origin, origin])) if copy
    ]
    # Read after the copies: whatever they cover was committed by then.
    latest = tree.latest_checkpoint()
    for copy in copied:
        if copy.size > latest.size or copy.origin != latest.origin or tree.root(copy.size) != copy.root:
            return copy
    return None


def accept(*, presumed: bool = False) -> LossAccepted:
    """Record the loss and start a new origin. Pass `presumed` if the checkpoint copies were lost too."""
    with transaction.atomic():
        locks.serialize("relay")
        latest, lost = tree.latest_checkpoint(), lost_checkpoint()
        origin = keyring.signer().verifier.name
        # The new key may be in place already: from the environment, or from a run that was cut short.
        has_new_key = origin != latest.origin and checkpoint_copies.latest(origin) is None
        if not (lost or presumed or has_new_key):
            raise InvalidTransition(
                "The database holds all that the checkpoint copies vouch for: there is no loss to accept."
            )
        if not (
            latest.is_signed_by(keyring.verifiers())
            and tree.size() == latest.size
            and tree.root(latest.size) == latest.root
        ):
            raise Damaged("The database contradicts its own latest checkpoint. Run `modledger verify`.")
        if not has_new_key:
            rotation.replace_signer(keyring.new_signer(), generated_by="keys generate origin")
        verifier = keyring.signer().verifier
        accepted = LossAccepted(lost.note if lost else None, latest.origin, latest.size, str(verifier))
        record(WorkflowEvent(new_id(), accepted))
        relay.publish(latest.size, latest.root)
        Installation.objects.update(verifier_key=str(verifier))
    checkpoint_copies.catch_up(verifier.name)
    relay.seal()
    return accepted
