"""ModLedger's own settings, and where an installation keeps what lives outside the database."""

import os
from pathlib import Path
from typing import Any

from django.conf import settings


class Options:
    """`options.x` reads Django's `MODLEDGER_X`. `config.settings` sets each from the environment or its default."""

    home: str
    database_dsn: str
    # For LISTEN, which no pooler passes on.
    listen_dsn: str
    public_url: str
    webhook_networks: list[str]
    attachment_types: list[str]
    lease_seconds: int = 20
    # How many processes a command uses for a job that is done in ranges. Each has a connection to the database.
    job_processes: int = min(os.cpu_count() or 1, 8)
    # How long a backup that was started from the admin or REST stays in the data folder.
    backup_days: int = 7
    # Lets one person approve their own request and decide an appeal against their own decision.
    team_of_one: bool = False
    # With the default, retries go on for more than a day.
    delivery_attempts: int = 36
    webhook_timeout_seconds: int = 15
    # A PostgreSQL text search configuration. Rebuild the search index after changing it.
    search_language: str = "english"
    reports_per_minute: int = 30
    # How long a moderator keeps a case that they took and have not decided.
    claim_minutes: int = 120
    clamd_address: str = ""
    # On members' pages and in their mail.
    community_name: str = ""
    # For members whose own language is unknown, or has no translation.
    language: str = "en"
    # Where links lead while there is no public address. `up` sets it to its own.
    local_url: str = "http://127.0.0.1:8000"

    def __getattribute__(self, name: str) -> Any:
        return object.__getattribute__(self, name) if name[0] == "_" else getattr(settings, f"MODLEDGER_{name.upper()}")


options = Options()
DEFAULTS: dict[str, Any] = {
    f"MODLEDGER_{name.upper()}": value for name, value in vars(Options).items() if name[0] != "_"
}


def home() -> Path:
    """`MODLEDGER_HOME`. It may not exist yet."""
    return Path(options.home)


def private_folder(name: str) -> Path:
    """A folder in the data folder that only this user can enter, made on first use."""
    folder = home() / name
    if not folder.is_dir():
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder
