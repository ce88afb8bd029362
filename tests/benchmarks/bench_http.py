"""`POST events/` beside a bare DRF view with one INSERT, on the same server, with the relay sealing beside it."""

import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

from ledger.formats import canonical
from ledger.identity.services import create_token
from tests.benchmarks.measure import benchmark, compare, rates
from tests.benchmarks.shapes import SHAPES, aggregate_ids, payload
from tests.support.accounts import as_operator
from tests.support.processes import ROOT, Processes

CLIENTS = 8
REQUESTS = 150


def client(port, requests, status=201):
    """On a bare socket, to leave the cores to the server."""
    with socket.create_connection(("127.0.0.1", port), timeout=30) as server:
        for request in requests:
            server.sendall(request)
            answer = b""
            while not answer.endswith(b"}"):
                answer += server.recv(4096) or b"}"
            assert answer.startswith(b"HTTP/1.1 %d" % status), answer


def load(port, path, token, shape):
    ids = aggregate_ids(shape)

    def request(aggregate_id):
        event = {
            "event_type": "order.placed",
            "aggregate_type": "order",
            "aggregate_id": aggregate_id,
            "payload": payload(1),
        }
        body = canonical.encode(event)
        head = f"POST /api/v1/{path}/ HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n"
        return f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body

    def run():
        requests = [request(name) for name in islice(ids, CLIENTS * REQUESTS)]
        yield
        with ThreadPoolExecutor(CLIENTS) as clients:
            list(clients.map(lambda n: client(port, requests[n::CLIENTS]), range(CLIENTS)))
        yield len(requests)

    return run


@benchmark
def http():
    with as_operator():
        _, token = create_token(name="benchmark", role="platform")
    with tempfile.TemporaryDirectory() as folder, Processes(Path(folder)) as processes:
        port = urlsplit(processes.serve(PYTHONPATH=str(ROOT)).url).port
        processes.start("relay", PYTHONPATH=str(ROOT))
        for shape in SHAPES:
            samples = rates(
                {"ModLedger": load(port, "events", token, shape), "bare view": load(port, "bare", token, shape)}
            )
            compare(f"POST events/, {CLIENTS} clients, {shape}", samples, peer="bare view", reach=0.6)
