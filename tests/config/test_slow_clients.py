"""A real web process, and clients that stall, leave or send too much."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from attachments.models import Attachment
from ledger.formats.limits import MIB
from ledger.jobs.models import Job
from ledger.log import tree
from ledger.recorder import record
from tests.support import uploads
from tests.support.background import wait_for
from tests.support.database import count_events
from tests.support.facts import edit, order, post
from tests.support.moderating import Desk

EVENT = b'{"event_type":"order.placed","aggregate_type":"order","aggregate_id":%d,"actor_id":"u1","payload":%b}'


class Server:
    def __init__(self, process, secret, sockets):
        self.process, self.url, self._sockets = process, process.url, sockets
        self.login = {"Authorization": f"Bearer {secret}"}

    def begin(self, method, path, headers=None, body=b""):
        """Send the start of a request, and give its socket."""
        client = self._sockets.enter_context(socket.socket())
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.settimeout(40)
        client.connect(("127.0.0.1", urlsplit(self.url).port))
        lines = "".join(f"{name}: {value}\r\n" for name, value in (headers or {}).items())
        client.sendall(f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n{lines}\r\n".encode() + body)
        return client

    def request(self, method, path, **more):
        headers = self.login | more.pop("headers", {})
        return httpx.request(method, self.url + path, headers=headers, trust_env=False, **({"timeout": 120} | more))

    def peak_memory(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024


@pytest.fixture
def server(processes, api):
    secret = api("owner").secret
    with ExitStack() as sockets:
        yield Server(processes.serve(), secret, sockets)


def status_of(client):
    with suppress(ConnectionResetError):
        return int(client.recv(12)[9:] or 0)
    return 0


def test_others_are_served_beside_500_stalled_clients_whose_time_runs_out(server):
    file = uploads.scanned(b"text\n" * MIB)
    record(*(order(n, {"text": "x" * (MIB - 20)}) for n in range(3)))
    form = {"Content-Type": "multipart/form-data; boundary=edge", "Content-Length": MIB}
    kinds = {
        "upload": ("POST", "/api/v1/attachments/", server.login | form, b"--edge"),
        "chunks": ("POST", "/api/v1/events/", server.login | {"Transfer-Encoding": "chunked"}, b"5\r\n[{"),
        "login": ("POST", "/admin/login/", {"Content-Length": 100}, b"username="),
        "file": ("GET", f"/api/v1/attachments/{file.id}/content/", server.login),
        "page": ("GET", "/api/v1/history/order/0/", server.login),
    }
    stalled = {name: [server.begin(*request) for _ in range(100)] for name, request in kinds.items()}
    unfinished_head = server.begin("GET", "/healthz")
    assert status_of(unfinished_head) == 200
    unfinished_head.recv(9999)
    unfinished_head.sendall(b"GET /healthz HTTP/1.1\r\nHo")

    assert server.request("POST", "/api/v1/events/", content=EVENT % (9, b"{}"), timeout=15).status_code == 201
    for name, status in {"upload": 408, "chunks": 408, "login": 408, "file": 200, "page": 200}.items():
        assert set(map(status_of, stalled[name])) == {status}, name
    with suppress(ConnectionResetError):
        while unfinished_head.recv(9999):
            pass
    assert server.peak_memory() < 500 * MIB


@pytest.mark.parametrize(
    "framing", [{"Content-Length": 9000}, {"Content-Length": MIB}, {"Transfer-Encoding": "chunked"}]
)
def test_caller_is_refused_before_any_of_the_body_is_sent(server, framing):
    for more in ({}, {"Expect": "100-continue"}):
        client = server.begin("POST", "/api/v1/events/", {"Authorization": "Bearer wrong"} | framing | more)
        client.settimeout(10)
        assert status_of(client) == 401


def test_no_body_that_is_cut_short_counts(server, admin_as):
    record(post())
    file, moderator = uploads.scanned(), admin_as("moderator")
    upload, content_type = uploads.form(uploads.picture(seed=1))
    upload = upload.removesuffix(b"--\r\n") + b'\r\nContent-Disposition: form-data; name="owner_user_id"\r\n\r\nu42'
    token = "a" * 32
    session = {"Cookie": f"sessionid={moderator.cookies['sessionid'].value}; csrftoken={token}", "X-CSRFToken": token}
    form = session | {"Content-Type": "application/x-www-form-urlencoded"}
    requests = [
        ("POST", "/api/v1/attachments/", server.login | {"Content-Type": content_type}, upload),
        ("POST", "/api/v1/events/", server.login, EVENT % (1, b"{}")),
        ("POST", f"/admin/attachments/attachment/{file.id}/do/quarantine/", form, b"reason=It+is+not"),
    ]
    before = count_events()
    for method, path, headers, body in requests:
        for framing, sent in (
            ({"Content-Length": len(body) + 20}, body),
            ({"Transfer-Encoding": "chunked"}, b"%x\r\n%b\r\n" % (len(body), body)),
        ):
            client = server.begin(method, path, headers | framing, sent)
            # The server must have had time to look at the request.
            assert server.request("GET", "/admin/login/").status_code == 200
            client.shutdown(socket.SHUT_WR)
            assert status_of(client) in (0, 400)
    assert server.request("GET", "/admin/login/").status_code == 200
    assert (count_events(), Attachment.objects.count()) == (before, 1)
    method, path, headers, body = requests[-1]
    assert status_of(server.begin(method, path, headers | {"Content-Length": len(body)}, body)) == 302


def test_endless_headers_and_chunks_are_cut_off(server):
    endless = [
        server.begin("GET", "/healthz", {"X-Long": "x" * 40_000}),
        server.begin("GET", "/healthz", {f"X-{n}": "" for n in range(300)}),
    ]
    assert list(map(status_of, endless)) == [400, 400]
    answer = server.request("POST", "/api/v1/events/", content=(b" " * MIB for _ in range(18)))
    assert (answer.status_code, answer.json()["detail"]) == (413, "A request holds at most 16 MiB.")


def test_idle_connection_outlives_a_load_balancers(server):
    client = server.begin("GET", "/healthz")
    assert status_of(client) == 200
    client.settimeout(7)
    with pytest.raises(TimeoutError):
        list(iter(lambda: client.recv(9999), b""))


def test_largest_batches_of_tiny_values_are_taken_in_bounded_memory(server):
    tiny = b'{"a":[%b1.0]}' % (b"1.0," * (MIB // 4 - 100))
    batch = b"[%b]" % b",".join(EVENT % (n, tiny) for n in range(16))
    text = json.dumps({"thread_id": "t1", "body": "\N{BICYCLE}" + "x" * (MIB - 400)}, ensure_ascii=False).encode()
    posts = b"[%b]" % b",".join(
        (EVENT % (n, text)).replace(b'"order.placed"', b'"post.created"').replace(b'"order"', b'"post"')
        for n in range(16)
    )

    def send(body, key):
        return server.request("POST", "/api/v1/events/", content=body, headers={"Idempotency-Key": key}).status_code

    def read(_):
        return server.request("GET", "/api/v1/history/order/1/").status_code

    with ThreadPoolExecutor(24) as clients:
        batches = [clients.submit(send, batch, str(n)) for n in range(3)]
        singles = [clients.submit(send, EVENT % (1, tiny), f"single {n}") for n in range(6)]
        assert {each.result() for each in batches} in ({201}, {201, 503})
        assert {each.result() for each in singles} <= {201, 503}
        taken = next(str(n) for n, each in enumerate(batches) if each.result() == 201)
        later = [clients.submit(send, batch, taken), *(clients.submit(read, n) for n in range(12))]
        assert {each.result() for each in later} == {200}
    assert send(posts, "posts") == 201
    assert server.peak_memory() < 500 * MIB


@pytest.mark.parametrize("chunked", [True, False])
def test_offer_of_http_2_is_passed_over_and_the_body_is_read(server, chunked):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
    body = b'{"check": true, "aggregate_type": "thread"}'
    framing = {"Transfer-Encoding": "chunked"} if chunked else {"Content-Length": len(body)}
    sent = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body) if chunked else body
    assert status_of(server.begin("POST", "/api/v1/replays/", server.login | offer | framing, sent)) == 202
    assert Job.objects.get().params == {"check": True, "aggregate_type": "thread", "aggregate_id": None}


def test_pages_of_the_largest_posts_take_bounded_memory(server, admin_as):
    numbers = [str(number) for number in range(150_000)]
    for start in range(0, 50, 10):
        record(*(post(f"p{n}", "\N{BICYCLE} " + " ".join(numbers)) for n in range(start, start + 10)))
    case_id = Desk().report()["case_id"]
    record(edit(body="\N{BICYCLE} " + ",".join(numbers)))
    login = {"Cookie": f"sessionid={admin_as('moderator').cookies['sessionid'].value}"}
    pages = [f"moderation/queue/{case_id}/", "content/post/", "content/post/p1/history/", "identity/member/u1/change/"]
    with ThreadPoolExecutor(12) as clients:
        for page in pages:
            answers = list(
                clients.map(lambda _, page=page: server.request("GET", f"/admin/{page}", headers=login), range(12))
            )
            assert {answer.status_code for answer in answers} - {503} in ({200}, {404}), page
            assert max(len(answer.content) for answer in answers) < 8 * MIB
    assert server.peak_memory() < 600 * MIB


def test_third_long_download_is_told_to_come_back(server, admin_as, processes):
    processes.start("relay")
    wait_for(lambda: record(order("first")) and tree.size())
    record(*(order(n, {"text": "x" * (MIB - 20)}) for n in range(4)))
    token = "a" * 32
    cookies = f"sessionid={admin_as('owner').cookies['sessionid'].value}; csrftoken={token}"
    request = ("POST", "/admin/bundles/do/export-readable/", {"Cookie": cookies, "X-CSRFToken": token})
    assert [status_of(server.begin(*request)) for _ in range(3)] == [200, 200, 503]
