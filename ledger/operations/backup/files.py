"""The storage's part of a backup: attachments, exports and archive segments."""

import tempfile
from collections.abc import Collection, Iterable, Iterator
from typing import IO

from ledger.errors import InvalidTransition
from ledger.formats.limits import MIB
from ledger.runtime import conf, file_storage


def names(folder: str = "", *, skipping: Collection[str]) -> Iterator[str]:
    folders, files = file_storage.listing(folder)
    yield from files
    for name in folders:
        if name not in skipping:
            yield from names(name, skipping=skipping)


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    while chunk := file.read(MIB):
        yield chunk


def is_safe(name: str) -> bool:
    return name.isprintable() and "\\" not in name and not {"", ".", ".."}.intersection(name.split("/"))


def put(name: str, chunks: Iterable[bytes]) -> bool:
    """Store a file, and tell whether it is new. One that is there with other bytes is never replaced."""
    with tempfile.SpooledTemporaryFile(MIB, dir=str(conf.private_folder("backups"))) as copy:
        for chunk in chunks:
            copy.write(chunk)
        copy.seek(0)
        if file_storage.exists(name):
            with file_storage.read(name) as present:
                if any(chunk != copy.read(len(chunk)) for chunk in chunks_of(present)):
                    raise InvalidTransition(f"The storage already holds another file named {name}. Move it away first.")
            if not copy.read(1):
                return False
            # It is only the start of the file, as a restore that was killed leaves it.
            file_storage.remove(name)
            copy.seek(0)
        file_storage.save(name, copy)
    return True
