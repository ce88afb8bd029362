"""The WebSocket on a real uvicorn, in a thread of the test's own process."""

import json
import socket
import threading
from contextlib import ExitStack, contextmanager
from functools import partial

import uvicorn
from django.db import connections
from websockets.sync.client import connect

from ledger.live import sockets
from ledger.live.hub import Hub
from tests.support.background import wait_for


class Client:
    def __init__(self, connection):
        self.connection = connection

    def send(self, **order):
        self.connection.send(json.dumps(order))

    def next(self):
        return json.loads(self.connection.recv(timeout=30))

    def subscribe(self, channel, **more):
        """Every frame up to the answer, which is the last."""
        self.send(subscribe=channel, **more)
        frames = [self.next()]
        while frames[-1]["type"] not in ("subscribed", "error"):
            frames.append(self.next())
        return frames


@contextmanager
def serving():
    """Gives `open(who)`, where `who` is a REST client, a logged-in admin client or None."""
    hub = Hub(threads=1)
    config = uvicorn.Config(
        partial(sockets.serve, hub), interface="asgi3", lifespan="off", log_config=None, timeout_graceful_shutdown=1
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as clients:
        address = listener.getsockname()
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        wait_for(lambda: server.started)

        def open_socket(who, *, path="/ws/", **options):
            headers = {}
            if hasattr(who, "secret"):
                headers["Authorization"] = f"Bearer {who.secret}"
            elif who:
                headers["Cookie"] = f"sessionid={who.cookies['sessionid'].value}"
            url = f"ws://127.0.0.1:{address[1]}{path}"
            opened = connect(url, additional_headers=headers, proxy=None, close_timeout=1, **options)
            return Client(clients.enter_context(opened))

        open_socket.address, open_socket.hub = address, hub
        open_socket.origin = f"http://127.0.0.1:{address[1]}"
        try:
            yield open_socket
        finally:
            clients.close()
            server.should_exit = True
            thread.join()
            hub.lane.pool.submit(connections.close_all).result()
            hub.lane.pool.shutdown()
