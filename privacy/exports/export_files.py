"""Where exports are kept. Each member has a folder, so that erasure finds their files without any table."""

import logging
import re
from contextlib import suppress
from hashlib import sha256
from typing import IO

from django.core.files.storage import default_storage

from ledger.errors import Misconfigured, NotFound, Unavailable
from privacy.models import Export

NAME_CHARACTERS = 60

logger = logging.getLogger(__name__)


def key_of(export: Export) -> str:
    # An imported id may be any text.
    return f"{_folder(export.resource_id)}/{_digest(export.id)}.zip"


def fetched(export: Export) -> IO[bytes]:
    try:
        file = default_storage.open(key_of(export))
        # A bucket's file is fetched only when it is first used.
        file.seek(0)
    except FileNotFoundError:
        raise NotFound("The export's file is no longer kept. Request a new one.") from None
    # Each backend has errors of its own, with no base in common.
    except Exception as error:
        cause = error.message if isinstance(error, Misconfigured) else "The file storage is out of reach. Try again."
        logger.warning("An export could not be fetched (%s). %s", type(error).__name__, cause)
        raise Unavailable(cause) from error
    return file


def safe_name(text: str) -> str:
    """Part of a file's name, from text that a member chose. It is safe to save or unpack anywhere, and may be empty."""
    return re.sub(r"[^\w.-]+", "_", text)[-NAME_CHARACTERS:].strip("._")


def remove_all(member_id: str) -> None:
    folder = _folder(member_id)
    with suppress(FileNotFoundError):
        for name in default_storage.listdir(folder)[1]:
            default_storage.delete(f"{folder}/{name}")
    forget_deleted(f"{folder}/")


def forget_deleted(prefix: str = "exports/") -> None:
    """Remove the versions that a bucket still keeps of deleted exports. Earlier releases left them behind."""
    default_storage.forget_deleted(prefix)  # type: ignore[attr-defined]


def _folder(member_id: str) -> str:
    return f"exports/{_digest(member_id)}"


def _digest(name: str) -> str:
    return sha256(name.encode()).hexdigest()[:32]
