"""The server's entry point. HTTP goes to Django's WSGI handler, which is twice as fast as its ASGI one."""

from collections.abc import Iterable
from tempfile import SpooledTemporaryFile
from typing import Any

from a2wsgi import WSGIMiddleware

from config import wsgi
from ledger import limits
from ledger.live import sockets
from ledger.live.hub import Hub

THREADS = 12
# Past every limit on a request's body, so that the view still refuses it by name.
LONGEST_BODY = 32 * limits.MIB


def with_length(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
    """Django reads no body without a Content-Length, so a chunked one is measured first."""
    if "chunked" not in environ.get("HTTP_TRANSFER_ENCODING", "").lower():
        return wsgi.application(environ, start_response)
    has_credentials = "HTTP_AUTHORIZATION" in environ or "HTTP_COOKIE" in environ
    longest = LONGEST_BODY if has_credentials else limits.STRANGERS_BYTES
    with SpooledTemporaryFile(limits.MIB) as body:
        while body.tell() <= longest and (chunk := environ["wsgi.input"].read(64 * 1024)):
            body.write(chunk)
        measured = environ | {"CONTENT_LENGTH": str(body.tell()), "wsgi.input": body}
        body.seek(0)
        return wsgi.application(measured, start_response)


_http: Any = WSGIMiddleware(with_length, workers=THREADS)  # type: ignore[arg-type]
_hub = Hub()


async def application(scope: dict[str, Any], receive: sockets.Receive, send: sockets.Send) -> None:
    if scope["type"] == "websocket":
        await sockets.serve(_hub, scope, receive, send)
    else:
        await _http(scope, receive, send)
