"""When a failed delivery is tried again."""

from random import SystemRandom

FIRST_SECONDS = 1
LONGEST_SECONDS = 3600
# The most that a receiver's Retry-After can ask for.
LONGEST_REST_SECONDS = 24 * 3600


class Refused(Exception):
    """A receiver did not take a message. The text is ModLedger's own, never the receiver's."""

    def __init__(self, reason: str, *, retry_after: float = 0, is_gone: bool = False) -> None:
        super().__init__(reason)
        self.retry_after = min(retry_after, LONGEST_REST_SECONDS)
        # The receiver asked for no more messages.
        self.is_gone = is_gone


def delay(attempts: int) -> float:
    """Seconds to wait after so many attempts: doubling up to an hour, and up to a half more by chance."""
    return min(FIRST_SECONDS * 2 ** min(attempts - 1, 32), LONGEST_SECONDS) * SystemRandom().uniform(1, 1.5)
