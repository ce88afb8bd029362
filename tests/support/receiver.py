"""A webhook receiver on loopback, which checks each message with the libraries that users would use."""

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from cloudevents.core.bindings.http import HTTPMessage, from_http_event
from standardwebhooks import Webhook

LOOPBACK = "127.0.0.1/32"


class Receiver(ThreadingHTTPServer):
    """Set `answer` to a function of the event's data. It gives a status, or a status and headers."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/hook"
        self.answer = lambda data: 204
        # Every request, and the data of those that were answered with 2xx.
        self.requests, self.accepted = [], []

    def __enter__(self):
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    @property
    def places(self):
        return [(data["aggregate_id"], data["aggregate_version"]) for data in self.accepted]

    def verified(self, secret):
        """Every request as a CloudEvent. Raises if one is not signed with the secret."""
        for request in self.requests:
            Webhook(secret).verify(request.body, request.headers)
        return [from_http_event(HTTPMessage(request.headers, request.body)) for request in self.requests]


class Request:
    def __init__(self, path, headers, body):
        self.path, self.headers, self.body = path, headers, body


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if len(body) < int(self.headers["Content-Length"]):
            raise ConnectionError("The sender died.")
        self.server.requests.append(Request(self.path, dict(self.headers), body))
        data = json.loads(body)["data"]
        answer = self.server.answer(data)
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        if status < 300:
            self.server.accepted.append(data)
        self.send_response(status)
        for name, value in (headers | {"Content-Length": "0"}).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *args):
        pass
