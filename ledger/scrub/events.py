from datetime import datetime
from typing import Literal

from ledger import registry
from ledger.events import OPERATION
from ledger.payloads import Payload

Place = Literal["tables", "statistics", "write_ahead_log", "file_versions"]


@registry.event("ledger.scrubbed", on=OPERATION, says="cleared what erasures had left", first=True)
class Scrubbed(Payload):
    """The places in `cleared` hold nothing of the data whose keys were destroyed before `started_at`."""

    started_at: datetime
    cleared: list[Place]
