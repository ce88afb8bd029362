from ledger import access, registry
from ledger.payloads import Payload

WITNESS = "ledger.witness"
READ = "witnesses.view_witness"
MANAGE = access.permission("witnesses.manage_witnesses", "Add and remove witnesses", roles=[access.OPERATOR])


@registry.event("ledger.witness_added", on=WITNESS, says="added the witness", first=None)
class WitnessAdded(Payload):
    """This witness is asked to cosign the log's checkpoints from here on."""

    url: str
    key: str


@registry.event("ledger.witness_removed", on=WITNESS, says="removed the witness")
class WitnessRemoved(Payload):
    """The witness is no longer asked, and its cosignatures are no longer served."""

    # What it had said, if it disputed the log at that moment.
    alarm: str | None = None
