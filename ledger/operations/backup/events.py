from datetime import datetime

from ledger import access, registry
from ledger.events import OPERATION
from ledger.payloads import Payload

BACK_UP = access.permission("ledger.back_up", "Make backups on the server", roles=[access.OPERATOR])


@registry.event("ledger.backup_started", on=OPERATION, says="started a backup", first=True)
class BackupStarted(Payload):
    """Recorded first, so that the backup holds its own record and a quiet ledger is restored with no loss."""

    job_id: str
    # Whether a keys file is written with it.
    with_keys: bool


@registry.event("ledger.restored", on=OPERATION, says="restored a backup", first=True)
class Restored(Payload):
    """The database and the files were restored from a backup."""

    taken_at: datetime
    taken_by_release: str
    sealed_events: int


@registry.event("ledger.loss_accepted", on=OPERATION, says="accepted the loss of signed events", first=True)
class LossAccepted(Payload):
    """Events that were signed for are gone, and the log goes on under a new origin."""

    # The note of a checkpoint that the log does not lead to, unless the copies were lost too.
    lost_checkpoint: str | None
    retired_origin: str
    sealed_events: int
    verifier_key: str
