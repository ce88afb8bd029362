from ledger import access
from ledger.jobs import kinds
from ledger.operations.keys import rotation
from ledger.operations.keys.events import ROTATE

kinds.job(
    "rotate_master_key", title="Rotate the master key", permission=access.READ_OPERATIONS, cancel_permission=ROTATE
)(rotation.master_key_step)
