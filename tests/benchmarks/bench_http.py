"""`POST events/` of new posts beside a bare DRF view with one INSERT, on one server, with the relay and a worker."""

import socket
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle
from pathlib import Path
from urllib.parse import urlsplit

from ledger.formats import canonical
from ledger.identity.services import create_token
from moderation.content.models import Post
from tests.benchmarks import real_history
from tests.benchmarks.measure import benchmark, compare, rates, report, spread
from tests.support.accounts import as_operator
from tests.support.background import wait_for
from tests.support.database import sql
from tests.support.processes import ROOT, Processes

CLIENTS = 8
REQUESTS = 300


def request(path, headers, body):
    lines = "".join(f"{name}: {value}\r\n" for name, value in (headers | {"Content-Length": len(body)}).items())
    return f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n{lines}\r\n".encode() + body


def send_all(port, requests, status=201):
    """On bare sockets, to leave the cores to the server."""

    def client(number):
        with socket.create_connection(("127.0.0.1", port), timeout=30) as server:
            for each in requests[number::CLIENTS]:
                server.sendall(each)
                answer = b""
                while not answer.endswith(b"}"):
                    answer += server.recv(4096) or b"}"
                assert answer.startswith(b"HTTP/1.1 %d" % status), answer

    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(client, range(CLIENTS)))
    return len(requests)


def all_are_indexed():
    return sql("SELECT count(*) FROM search_document WHERE part = 0") == [(Post.objects.count(),)]


@benchmark
def http():
    with as_operator():
        _, token = create_token(name="benchmark", role="platform")
    posts = cycle(fact for fact in real_history.facts() if fact["event_type"] == "post.created")
    ids, lags = map(str, count()), []

    def load(path):
        def run():
            fresh = [
                next(posts) | dict.fromkeys(("aggregate_id", "idempotency_key"), next(ids)) | {"occurred_at": None}
                for _ in range(CLIENTS * REQUESTS)
            ]
            requests = [request(path, {"Authorization": f"Bearer {token}"}, canonical.encode(each)) for each in fresh]
            # Also so that none of our work is done in the bare view's time.
            started = time.perf_counter()
            wait_for(all_are_indexed)
            lags.append((time.perf_counter() - started) * 1000)
            yield
            yield send_all(port, requests)

        return run

    with tempfile.TemporaryDirectory() as folder, Processes(Path(folder), echo=False) as processes:
        port = urlsplit(processes.serve(PYTHONPATH=str(ROOT)).url).port
        processes.start("relay", PYTHONPATH=str(ROOT))
        processes.start("worker", PYTHONPATH=str(ROOT))
        samples = rates({"ModLedger": load("/api/v1/events/"), "bare view": load("/api/v1/bare/")})
    compare(f"POST events/ of real posts, {CLIENTS} clients", samples, peer="bare view", reach=0.7)
    report("The last is found by search after", f"{spread(lags[3::2])} ms")
