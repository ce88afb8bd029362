from ledger import access, registry
from ledger.formats.member_proof import EVENT_TYPE
from ledger.payloads import Payload

READ = access.permission("proofs.view_commitments", "Read the digests behind members' proofs", reads_only=True)
# Its id is that of the decision or the erasure request.
COMMITMENT = registry.aggregate("ledger.commitment", read_permission=READ)


@registry.event(EVENT_TYPE, on=COMMITMENT, says="fixed the words for a member's proof", first=None)
class WordsCommitted(Payload):
    """Salted digests of what a member is told, one for each language. A member's proof shows this event whole."""

    digests: list[str]
