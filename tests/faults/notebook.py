"""What the clients were told, and what was found wrong."""

from collections import defaultdict
from dataclasses import dataclass, field
from threading import Event

# Each check, and the promise that it holds the product to.
PROMISES = {
    "acknowledged": "Every acknowledged write is there, as it was sent and as its receipt says",
    "once": "No write is there twice, and a repeat gets the first receipt",
    "refused": "Nothing of a refused write is there",
    "answers": "Every request is answered as the rules say: no 500, no hang",
    "outage": "While the database is down, the answer is 503 with Retry-After",
    "positions": "Every event has a position, with no gaps, in its aggregate's order",
    "checkpoints": "Every checkpoint is signed, and consistent with the last",
    "webhook": "The webhook got every event, in its aggregate's order",
    "stream": "JetStream holds every event, in its aggregate's order",
    "subscribers": "Search holds every post's last text, and each mention notified once",
    "automations": "The automation hid each post that it should, once, and no other",
    "connection": "Every post of the connected forum is there, and every decision took effect on it",
    "statements": "The EU's database has one statement for each decision",
    "mail": "Every notifier was told",
    "cosigned": "The witness has cosigned the writes, and saw no contradiction",
    "jobs": "Every job ran once and completed",
    "erasure": "Nothing of an erased member can be read",
    "leases": "A frozen worker or relay loses its locks with its lease",
    "processes": "No process ends by itself",
    "recovery": "After the last fault, all work is caught up and /healthz?all answers 200",
    "verify": "`verify` passes",
    "replay": "`replay --check` finds no drift",
}


class Problems(defaultdict):
    def __init__(self):
        super().__init__(list)

    def add(self, check, text):
        assert check in PROMISES
        self[check].append(text)


@dataclass
class Write:
    """One POST, sent with the same key until it is acknowledged or refused."""

    key: str
    path: str
    body: dict | list
    # The statuses that the rules allow. 200 is a repeat of any success.
    allowed: tuple[int, ...] = (201,)
    # Each acknowledgement's body.
    answers: list = field(default_factory=list)
    refused: bool = False
    unknown_attempts: int = 0
    # An attempt whose outcome was unknown turned out to have committed.
    had_committed: bool = False

    @property
    def events(self):
        return as_list(self.body) if self.path == "events/" else []


class Notebook:
    def __init__(self):
        self.problems = Problems()
        self.writes = []
        self.acknowledged_events = 0
        self.checkpoints = set()
        self.slowest_answer = self.slowest_outage_answer = self.longest_outage = 0.0
        self.outage_answers = 0
        # Set when the run is over, so that nobody goes on retrying.
        self.closed = Event()

    def acknowledged(self, path):
        return [write for write in self.writes if write.path == path and write.answers]


def as_list(body):
    return body if isinstance(body, list) else [body]
