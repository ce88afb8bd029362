"""The keys of attachments' files in storage, and their hashes."""

import hashlib
import re
from collections.abc import Iterator
from typing import IO

from attachments.events import ATTACHMENT
from ledger.formats.ids import stream_of

FOLDER = "attachments"
CHUNK_BYTES = 256 * 1024
_KEY = re.compile(rf"{FOLDER}/([0-9a-f]{{2}})/(\1[0-9a-f]{{30}})(\.thumbnail)?")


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
