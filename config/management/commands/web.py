import ctypes
import errno
import platform
import resource
import signal
import socket
from typing import Any

import uvicorn
from django.core.management.base import CommandError, CommandParser

from config import supervisor
from config.server.protocol import BoundedProtocol
from ledger.cli.base import LedgerCommand

# A load balancer must be the one to close an idle connection. Google's keeps one for 600 s.
KEEP_ALIVE_SECONDS = 620


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except (OSError, OverflowError) as error:
        reason = "it is already in use" if getattr(error, "errno", None) == errno.EADDRINUSE else str(error)
        raise CommandError(f"Cannot listen on port {port}: {reason}. Choose another with --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Otherwise the kernel buffers megabytes for each client, and a slow reader looks like a stalled one.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 128 * 1024)
    return listener


class Command(LedgerCommand):
    help = "Serve the admin and the API until stopped."
    # Loading the application prepares it.
    needs_installation = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--fd", type=int, help="a socket that is already listening")

    def handle(self, *, host: str, port: int, fd: int | None, **options: Any) -> None:
        from config.asgi import application

        listener = listen(host, port) if fd is None else socket.socket(fileno=fd)
        # Each connection can take a socket and a file, and the usual soft limit is 1,024.
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
        _give_large_blocks_back()
        # No access log: a search in a URL can be personal text.
        config = uvicorn.Config(
            application,
            interface="asgi3",
            http=BoundedProtocol,
            lifespan="off",
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            log_config=None,
            access_log=False,
            server_header=False,
            ws_max_size=16 * 1024,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=5,
        )
        # Once it has shut down in good order, it raises the signal again. A request may have outlasted its grace.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: supervisor.exit_now(0))
        uvicorn.Server(config).run(sockets=[listener])


def _give_large_blocks_back() -> None:
    """Make glibc return large freed blocks. By default each thread keeps as much as its largest request used."""
    if platform.libc_ver()[0] == "glibc":
        mmap_threshold = -3
        ctypes.CDLL(None).mallopt(mmap_threshold, 256 * 1024)
