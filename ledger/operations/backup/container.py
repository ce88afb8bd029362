"""A backup's bytes: a line with the format, a line of JSON, then frames. docs/guides/backup.md gives the details.

The state tables hold plain text, so each frame is encrypted, under a key that the master key wraps. A frame's
number is its nonce and the last one is marked, so a changed, reordered or cut file never reads as a whole one.
"""

import struct
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from typing import IO, Any

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ledger.errors import Damaged, FutureVersion, Invalid
from ledger.formats.limits import MIB
from ledger.keys.keyring import MasterKey

MAGIC = b"modledger backup "
FORMAT = b"1"
FRAME_BYTES = MIB
# A member is its name, any number of frames of data, and an end.
NAME, DATA, END, LAST = range(4)
_LABEL = "backup"
_LENGTH = struct.Struct(">I")
_FRAME = struct.Struct(">BI")


class Header(msgspec.Struct):
    master_id: str
    wrapped_key: bytes


class BrokenBackup(Damaged):
    """The backup is damaged or cut short."""


class Writer:
    def __init__(self, file: IO[bytes], master: MasterKey, after_frame: Callable[[], None] = lambda: None) -> None:
        key = AESGCM.generate_key(256)
        opening = MAGIC + FORMAT + b"\n" + msgspec.json.encode(Header(master.id, master.wrap(key, _LABEL))) + b"\n"
        file.write(opening)
        self._file, self._cipher, self._bound, self._frames = file, AESGCM(key), sha256(opening).digest(), 0
        self._codec, self._after_frame = _zstd(), after_frame

    def add(self, name: str, chunks: Iterable[bytes | memoryview]) -> None:
        self._write(NAME, name.encode())
        pending = bytearray()
        for chunk in chunks:
            pending += chunk
            while len(pending) >= FRAME_BYTES:
                self._write(DATA, bytes(pending[:FRAME_BYTES]))
                del pending[:FRAME_BYTES]
        self._write(END, bytes(pending))

    def finish(self) -> None:
        self._write(LAST, b"")

    def _write(self, kind: int, data: bytes) -> None:
        plain = _FRAME.pack(kind, len(data)) + self._codec.compress(data, asbytes=True)
        sealed = self._cipher.encrypt(self._frames.to_bytes(12), plain, self._bound)
        self._file.write(_LENGTH.pack(len(sealed)) + sealed)
        self._frames += 1
        self._after_frame()


class Reader:
    def __init__(self, file: IO[bytes]) -> None:
        first, second = file.readline(64), file.readline(1024)
        if not first.startswith(MAGIC):
            raise Invalid("This is not a ModLedger backup.")
        if (version := first[len(MAGIC) :].removesuffix(b"\n")) != FORMAT:
            raise FutureVersion("A later release made this backup.") if version.isdigit() else BrokenBackup()
        try:
            self.header = msgspec.json.decode(second, type=Header)
        except (msgspec.DecodeError, UnicodeError):
            raise BrokenBackup from None
        self._file, self._bound = file, sha256(first + second).digest()

    def members(self, master: MasterKey, progress: Callable[[int], None]) -> Iterator[tuple[str, Iterator[bytes]]]:
        """Each member's name and its bytes. What the caller leaves unread is still checked."""
        frames = self._frames(master, progress)
        for kind, name in frames:
            if kind != NAME:
                raise BrokenBackup
            chunks = _until_end(frames)
            yield name.decode(errors="replace"), chunks
            for _ in chunks:
                pass

    def _frames(self, master: MasterKey, progress: Callable[[int], None]) -> Iterator[tuple[int, bytes]]:
        codec, number, read = _zstd(), 0, 0
        try:
            cipher = AESGCM(master.unwrap(self.header.wrapped_key, _LABEL))
            while True:
                (length,) = _LENGTH.unpack(self._file.read(_LENGTH.size))
                sealed = self._file.read(min(length, 2 * FRAME_BYTES))
                plain = cipher.decrypt(number.to_bytes(12), sealed, self._bound)
                kind, size = _FRAME.unpack_from(plain)
                if size > FRAME_BYTES or length != len(sealed):
                    raise BrokenBackup
                if kind == LAST:
                    return
                yield kind, codec.decompress(plain[_FRAME.size :], size, asbytes=True)
                number, read = number + 1, read + length
                progress(read)
        except (Damaged, InvalidTag, struct.error):
            raise BrokenBackup from None


def _until_end(frames: Iterator[tuple[int, bytes]]) -> Iterator[bytes]:
    for kind, data in frames:
        yield data
        if kind == END:
            return
    raise BrokenBackup


def _zstd() -> Any:
    import pyarrow as pa

    return pa.Codec("zstd", compression_level=1)
