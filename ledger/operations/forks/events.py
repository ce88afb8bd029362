"""Operators' acts on forks. They are recorded on main."""

from ledger.events import OPERATION
from ledger.payloads import Id, Payload
from ledger.registry import event


@event("ledger.fork_created", on=OPERATION, says="created a fork", first=True)
class ForkCreated(Payload):
    """A fork was created. It reads main up to and including `position`, which is null if main was empty."""

    name: Id
    position: int | None
    root_hash: str
    report_hash: str


@event("ledger.fork_wiped", on=OPERATION, says="wiped a fork", first=True)
class ForkWiped(Payload):
    """A fork was closed, and its own events removed."""

    name: Id
