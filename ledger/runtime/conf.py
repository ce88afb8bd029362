"""Where an installation keeps what lives outside the database."""

from pathlib import Path

from django.conf import settings


def home() -> Path:
    """`MODLEDGER_HOME`. It may not exist yet."""
    return Path(settings.MODLEDGER_HOME)


def private_folder(name: str) -> Path:
    """A folder in the data folder that only this user can enter, made on first use."""
    folder = home() / name
    if not folder.is_dir():
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder
