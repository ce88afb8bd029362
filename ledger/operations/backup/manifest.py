"""What a backup holds. It is the first member."""

from datetime import datetime

import msgspec

MANIFEST = "manifest"
JOURNAL = "journal"
TABLE = "table/"
FILE = "file/"


class Manifest(msgspec.Struct):
    release: str
    taken_at: datetime
    sealed_events: int
    verifier_key: str
    master_ids: list[str]
    # A restore builds the tables as these left them, loads the rows, and only then applies later migrations.
    migrations: list[tuple[str, str]]
    columns: dict[str, list[str]]
    sequences: dict[str, int]
    # The original's folder, where a restore looks for erasures journalled after the backup.
    checkpoints_folder: str
    # The job that wrote it, which its own snapshot shows as still running. 0.1.0 did not note it.
    job_id: str | None = None
    # The numbers of the events' partitions. 0.1.0 had none.
    partitions: list[int] = []
