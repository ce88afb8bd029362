"""Where exports are kept. Each member has a folder, so that erasure finds their files without any table."""

import re
from hashlib import sha256
from typing import IO

from ledger.errors import NotFound
from ledger.runtime import file_storage
from privacy.models import Export

NAME_CHARACTERS = 60


def key_of(export: Export) -> str:
    # An imported id may be any text.
    return f"{_folder(export.resource_id)}/{_digest(export.id)}.zip"


def fetched(export: Export) -> IO[bytes]:
    try:
        return file_storage.read(key_of(export))
    except file_storage.Missing:
        raise NotFound("The export's file is no longer kept. Request a new one.") from None


def safe_name(text: str) -> str:
    """Part of a file's name, from text that a member chose. It is safe to save or unpack anywhere, and may be empty."""
    return re.sub(r"[^\w.-]+", "_", text)[-NAME_CHARACTERS:].strip("._")


def remove_all(member_id: str) -> None:
    folder = _folder(member_id)
    file_storage.remove(*file_storage.listing(folder)[1])
    forget_deleted(f"{folder}/")


def forget_deleted(prefix: str = "exports/") -> None:
    """Remove the versions that a bucket still keeps of deleted exports. Earlier releases left them behind."""
    file_storage.forget_deleted(prefix)


def _folder(member_id: str) -> str:
    return f"exports/{_digest(member_id)}"


def _digest(name: str) -> str:
    return sha256(name.encode()).hexdigest()[:32]
