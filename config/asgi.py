"""The server's entry point. HTTP goes to Django's WSGI handler, which is twice as fast as its ASGI one."""

from typing import Any

from config import wsgi
from config.server.gateway import Gateway
from ledger.live import sockets
from ledger.live.hub import Hub

_http = Gateway(wsgi.application)
_hub = Hub()


async def application(scope: dict[str, Any], receive: sockets.Receive, send: sockets.Send) -> None:
    if scope["type"] == "websocket":
        await sockets.serve(_hub, scope, receive, send)
    else:
        await _http(scope, receive, send)
