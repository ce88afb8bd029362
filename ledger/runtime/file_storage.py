"""Django's default storage, with its failures as the ledger's errors: a request gets 503, and a job waits."""

import logging
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import IO, Any

from django.core.files import File
from django.core.files.storage import default_storage
from django.utils import timezone

from ledger.errors import Damaged, Misconfigured, Unavailable

logger = logging.getLogger(__name__)


class Missing(Damaged):
    """The file is missing from storage. Run `modledger verify --files`."""


class StorageUnavailable(Unavailable):
    """The file storage is full or out of reach. Try again."""


def save(key: str, file: IO[bytes]) -> str:
    """Gives the key that it is stored under."""
    with _translating():
        return default_storage.save(key, File(file))


def exists(key: str) -> bool:
    with _translating():
        return default_storage.exists(key)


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
        return [posixpath.join(folder, name) for name in folders], [posixpath.join(folder, name) for name in names]
    return [], []


def is_older(key: str, moment: datetime) -> bool:
    with suppress(Missing), _translating():
        return default_storage.get_modified_time(key) < moment
    return False


def remove_abandoned(folder: str, age: timedelta, in_use: set[str]) -> None:
    for key in set(listing(folder)[1]) - in_use:
        if is_older(key, timezone.now() - age):
            remove(key)


def forget_deleted(prefix: str) -> None:
    """Remove the versions that a bucket still keeps of the deleted files whose keys start so."""
    with _translating():
        default_storage.forget_deleted(prefix)  # type: ignore[attr-defined]


def outage(error: Exception) -> StorageUnavailable:
    """Log a backend's error, and give ours."""
    if isinstance(error, Misconfigured):
        logger.warning("%s", error.message)
        return StorageUnavailable(error.message)
    cause = getattr(error, "strerror", None) or type(error).__name__
    logger.warning("The file storage failed: %s.", cause)
    return StorageUnavailable(f"The file storage is full or out of reach ({cause}). Try again.")


@contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise Missing from None
    except StorageUnavailable:
        raise
    # Each backend has errors of its own, with no base in common.
    except Exception as error:
        raise outage(error) from error
