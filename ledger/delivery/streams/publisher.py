"""What each kind of broker provides."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ledger.delivery.retries import Refused
from ledger.formats.envelope import StoredEvent

# The broker's answers so far, by event id. None is an acknowledgement.
Answers = dict[str, Refused | None]


class Message(NamedTuple):
    # The same on each attempt, and another after a rewind or for another subscription.
    id: str
    event: StoredEvent
    body: bytes


class Publisher(Protocol):
    """It raises `Refused` or `OSError` when the whole connection fails. The caller bounds every wait."""

    async def connect(self) -> None: ...

    async def publish(self, messages: Sequence[Message], answers: Answers) -> None:
        """Send them all without waiting, and note each answer as it comes."""

    async def close(self) -> None: ...
