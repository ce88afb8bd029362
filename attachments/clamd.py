"""Asking ClamAV's daemon about a file, with its INSTREAM command."""

import socket
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import IO
from urllib.parse import urlsplit

from attachments import files
from ledger.errors import Misconfigured, Unavailable

PORT = 3310
SOCKET_SECONDS = 5
# Beyond clamd's own MaxScanTime of two minutes.
VERDICT_SECONDS = 180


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
