"""When a failed delivery is tried again."""

from random import SystemRandom

FIRST_SECONDS = 1
LONGEST_SECONDS = 3600
# The most that a receiver's Retry-After can ask for.
LONGEST_REST_SECONDS = 24 * 3600


class Refused(Exception):
    """A receiver did not take a message. The text is ModLedger's own, never the receiver's."""

    def __init__(
        self, reason: str, *, retry_after: float = 0, is_gone: bool = False, is_too_large: bool = False
    ) -> None:
        super().__init__(reason)
        self.retry_after = min(retry_after, LONGEST_REST_SECONDS)
        # The receiver asked for no more messages.
        self.is_gone = is_gone
        # No retry can help, if the message was sent alone.
        self.is_too_large = is_too_large


class Unacknowledged(Refused):
    """A broker took all of some messages but these. It reads as the first one's reason."""

    def __init__(self, reasons: dict[int, Refused]) -> None:
        super().__init__(str(reasons[min(reasons)]), is_too_large=any(each.is_too_large for each in reasons.values()))
        # By each message's index among those sent.
        self.reasons = reasons


def delay(attempts: int) -> float:
    """Seconds to wait after so many attempts: doubling up to an hour, and up to a half more by chance."""
    return min(FIRST_SECONDS * 2 ** min(attempts - 1, 32), LONGEST_SECONDS) * SystemRandom().uniform(1, 1.5)
