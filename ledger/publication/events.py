from ledger.payloads import Payload
from ledger.registry import event

PUBLICATION = "ledger.publication"


@event("ledger.publication_set", on=PUBLICATION, says="changed what is public", first=None)
class PublicationSet(Payload):
    """An owner chose what is open to people with no login. A switch that is null stays as it was."""

    notices: bool | None = None
    log: bool | None = None
