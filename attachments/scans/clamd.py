"""Asking ClamAV's daemon about a file, with its INSTREAM command."""

import gzip
import re
import socket
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from io import BytesIO
from time import monotonic
from typing import IO
from urllib.parse import urlsplit

from attachments.storage import files
from ledger.errors import Misconfigured, Unavailable
from ledger.formats.limits import MIB

PORT = 3310
SOCKET_SECONDS = 5
# Beyond clamd's own MaxScanTime of two minutes.
VERDICT_SECONDS = 180
# How a daemon with `AlertExceedsMax yes` names what it did not read. Any other answers OK.
SKIPPED = "Heuristics.Limits.Exceeded"
# MaxFileSize and MaxScanSize, as Debian sets them.
USUAL_PART_BYTES, USUAL_TOTAL_BYTES = 25 * MIB, 100 * MIB
# Harmless, and packed more often than MaxRecursion can be set to allow.
_TOO_DEEP = reduce(lambda packed, _: gzip.compress(packed, mtime=0), range(120), b"ModLedger's test of the limits")
_PDF_STREAM = re.compile(rb"stream\r?\n")


def parse(address: str) -> str | tuple[str, int]:
    """A socket's path, or a host and port."""
    if address.startswith(("/", "unix:")):
        return urlsplit(address).path
    with suppress(ValueError):
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        if parts.scheme == "tcp" and parts.hostname:
            return parts.hostname, parts.port or PORT
    raise Misconfigured("MODLEDGER_CLAMD_ADDRESS must be a socket's absolute path, or HOST:PORT.")


def signature_in(file: IO[bytes], address: str, *, keep_alive: Callable[[], None]) -> str | None:
    """The name of the signature that the file matches. Anything short of a verdict is `Unavailable`."""
    try:
        with _connect(parse(address)) as daemon:
            _send(daemon, file, keep_alive)
            reply = _reply(daemon, keep_alive).removeprefix("stream: ")
    except OSError as error:
        raise Unavailable(f"ClamAV is out of reach: {error.strerror or 'it timed out'}.") from error
    if reply == "OK":
        return None
    if reply.endswith(" FOUND"):
        return reply.removesuffix(" FOUND")
    raise Unavailable(f"ClamAV gave no verdict: {reply or 'it hung up'}.")


def reports_skipping(address: str, *, keep_alive: Callable[[], None]) -> bool:
    """Whether this daemon's OK means that it read everything. No command gives its settings, so this tries it."""
    return (signature_in(BytesIO(_TOO_DEEP), address, keep_alive=keep_alive) or "").startswith(SKIPPED)


def pdf_exceeds_usual_limits(file: IO[bytes]) -> bool:
    """For a daemon that does not say so itself: whether a PDF's streams inflate to more than it would read."""
    file.seek(0)
    content, position, total = file.read(), 0, 0
    while found := _PDF_STREAM.search(content, position):
        inflater, position, size = zlib.decompressobj(), found.end(), 0
        with suppress(zlib.error):
            # A kilobyte inflates to at most a megabyte.
            while not inflater.eof and size <= USUAL_PART_BYTES and (packed := content[position : position + 1024]):
                size += len(inflater.decompress(packed))
                position += len(packed) - len(inflater.unused_data)
        total += size
        if size > USUAL_PART_BYTES or total > USUAL_TOTAL_BYTES:
            return True
    return False


def _connect(address: str | tuple[str, int]) -> socket.socket:
    if isinstance(address, tuple):
        return socket.create_connection(address, SOCKET_SECONDS)
    daemon = socket.socket(socket.AF_UNIX)
    daemon.settimeout(SOCKET_SECONDS)
    try:
        daemon.connect(address)
    except OSError:
        daemon.close()
        raise
    return daemon


def _send(daemon: socket.socket, file: IO[bytes], keep_alive: Callable[[], None]) -> None:
    # Past its StreamMaxLength, clamd says so and hangs up.
    with suppress(BrokenPipeError, ConnectionResetError):
        daemon.sendall(b"zINSTREAM\0")
        for chunk in files.chunks(file):
            keep_alive()
            daemon.sendall(len(chunk).to_bytes(4) + chunk)
        daemon.sendall(bytes(4))


def _reply(daemon: socket.socket, keep_alive: Callable[[], None]) -> str:
    reply, deadline = b"", monotonic() + VERDICT_SECONDS
    while b"\0" not in reply and len(reply) < 1024:
        if monotonic() > deadline:
            raise TimeoutError
        keep_alive()
        with suppress(TimeoutError):
            if not (part := daemon.recv(1024)):
                break
            reply += part
    return reply.partition(b"\0")[0].decode("ascii", "replace")
