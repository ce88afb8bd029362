"""An uploaded file of decisions, between its preview and its import. It holds members' text, so it is encrypted."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import IO

from ledger.errors import NotFound
from ledger.formats.ids import new_id
from ledger.formats.limits import MIB
from ledger.keys import keyring
from ledger.runtime import file_storage

FOLDER = "decision-uploads"
KEPT_FOR = timedelta(hours=1)
# A chunk, with its nonce and its tag.
_SEALED_BYTES = MIB + 28


class Gone(NotFound):
    """The server no longer has the file. Upload it again."""


def save(file: IO[bytes]) -> str:
    """Gives its name."""
    master = keyring.current_master_key()
    name = f"{FOLDER}/{new_id()}.{master.id}"
    with tempfile.TemporaryFile() as sealed:
        for number, chunk in enumerate(iter(lambda: file.read(MIB), b"")):
            sealed.write(master.wrap(chunk, f"{name} {number}"))
        sealed.seek(0)
        return file_storage.save(name, sealed)


@contextmanager
def opened(name: str) -> Iterator[IO[bytes]]:
    """Decrypted into a file that has no name, and so goes with the process."""
    master = keyring.master_keys().get(name.rpartition(".")[2])
    if master is None:
        raise Gone
    with tempfile.TemporaryFile() as plain:
        try:
            sealed = file_storage.read(name)
        except file_storage.Missing:
            raise Gone from None
        with sealed:
            for number, chunk in enumerate(iter(lambda: sealed.read(_SEALED_BYTES), b"")):
                plain.write(master.unwrap(chunk, f"{name} {number}"))
        yield plain
