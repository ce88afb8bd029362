"""Opening a segment in storage, and naming what is wrong with it."""

import hashlib
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from django.core.files.storage import default_storage

from ledger.errors import Damaged, LedgerError, Misconfigured
from ledger.formats.limits import MIB
from ledger.operations.archive.models import Segment
from ledger.runtime import file_storage

FOLDER = "archive"


class DamagedSegment(Damaged):
    def __init__(self, segment: Segment, problem: str = "was altered", kind: str = "altered_segment") -> None:
        super().__init__(
            f"The archive segment {segment.name} (positions {segment.first_position} to {segment.last_position}) "
            f"{problem}. Put it back from a copy.",
            kind=kind,
            position=segment.first_position,
        )


class _Ranges(io.RawIOBase):
    """Parts of an S3 object. django-storages would download all of it for one row group."""

    def __init__(self, stored: Any) -> None:
        self._stored, self._offset = stored, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._stored.content_length)[whence]
        return self._offset

    def readinto(self, buffer: Any) -> int:
        end = min(self._offset + len(buffer), self._stored.content_length)
        if end <= self._offset:
            return 0
        data = self._stored.get(Range=f"bytes={self._offset}-{end - 1}")["Body"].read()
        buffer[: len(data)] = data
        self._offset += len(data)
        return len(data)


@contextmanager
def opened(segment: Segment) -> Iterator[tuple[IO[bytes], object]]:
    """Open a segment's file. Also gives a stamp that changes whenever its bytes do."""
    try:
        with default_storage.open(segment.name) as file:
            if stored := getattr(file, "obj", None):
                yield io.BufferedReader(_Ranges(stored), MIB // 2), stored.e_tag
            else:
                status = os.fstat(file.fileno())
                yield file, (status.st_ino, status.st_size, status.st_ctime_ns)
    except FileNotFoundError:
        raise DamagedSegment(segment, "is missing", "missing_segment") from None
    except Misconfigured as error:
        raise file_storage.outage(error) from error
    except LedgerError:
        raise
    except Exception as error:
        cause = type(error)
        # boto is optional, so its errors are known by their module.
        if cause.__module__.startswith(("boto", "urllib3")):
            raise file_storage.outage(error) from error
        raise DamagedSegment(segment, f"cannot be read ({cause.__name__})") from error


def digest_of(file: IO[bytes]) -> bytes:
    file.seek(0)
    digest = hashlib.sha256()
    while chunk := file.read(4 * MIB):
        digest.update(chunk)
    return digest.digest()


def check_whole(segment: Segment, file: IO[bytes]) -> None:
    if digest_of(file) != bytes(segment.sha256):
        raise DamagedSegment(segment)
