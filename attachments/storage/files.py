"""Attachments' objects in Django's default storage. Its failures are translated here."""

import hashlib
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import IO, Any

from django.core.files import File
from django.core.files.storage import default_storage

from attachments.events import ATTACHMENT
from ledger.errors import Damaged, Misconfigured, Unavailable
from ledger.formats.ids import stream_of

FOLDER = "attachments"
CHUNK_BYTES = 256 * 1024
_KEY = re.compile(rf"{FOLDER}/([0-9a-f]{{2}})/(\1[0-9a-f]{{30}})(\.thumbnail)?")

logger = logging.getLogger(__name__)


class Missing(Damaged):
    """The file is missing from storage. Run `modledger verify --files`."""


class StorageUnavailable(Unavailable):
    """The file storage is full or out of reach. Try again."""


def key_of(attachment_id: str) -> str:
    """Named for the attachment's stream, so the ledger's own indexes tell whether any event accounts for it."""
    name = stream_of(ATTACHMENT, attachment_id).hex()
    return f"{FOLDER}/{name[:2]}/{name}"


def thumbnail_key_of(attachment_id: str) -> str:
    return f"{key_of(attachment_id)}.thumbnail"


def stream_in(key: str) -> bytes | None:
    found = _KEY.fullmatch(key)
    return bytes.fromhex(found[2]) if found else None


def sha256_of(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks(file):
        digest.update(chunk)
    return digest.hexdigest()


def chunks(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    while chunk := file.read(CHUNK_BYTES):
        yield chunk


def save(key: str, file: IO[bytes]) -> None:
    with _translating():
        default_storage.save(key, File(file))


def read(key: str) -> Any:
    """The open file. A bucket's is fetched now, so that it cannot fail halfway through an answer."""
    with _translating():
        file = default_storage.open(key)
        file.seek(0)
        return file


def remove(*keys: str) -> None:
    with _translating():
        for key in keys:
            default_storage.delete(key)


def listing(folder: str) -> tuple[list[str], list[str]]:
    """The keys of a folder's folders, and of its files."""
    with suppress(Missing), _translating():
        folders, names = default_storage.listdir(folder)
        return [f"{folder}/{name}" for name in folders], [f"{folder}/{name}" for name in names]
    return [], []


def is_older(key: str, moment: datetime) -> bool:
    with suppress(Missing), _translating():
        return default_storage.get_modified_time(key) < moment
    return False


@contextmanager
def failing_if_misconfigured() -> Iterator[None]:
    """For a job that a command runs. It would wait out a wrong setting as an outage, and so never end."""
    try:
        yield
    except StorageUnavailable as error:
        if isinstance(error.__cause__, Misconfigured):
            raise error.__cause__ from None
        raise


@contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise Missing from None
    except Misconfigured as error:
        raise StorageUnavailable(error.message) from error
    # Each backend has errors of its own, with no base in common.
    except Exception as error:
        logger.warning("The file storage failed with %s.", type(error).__name__)
        raise StorageUnavailable from error
