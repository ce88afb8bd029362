import socket
import ssl
import time
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from ipaddress import ip_address
from itertools import chain, repeat
from threading import Thread

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ledger.delivery.http import client as connection
from ledger.delivery.http.addresses import Url
from ledger.delivery.retries import Refused
from tests.support.processes import free_port
from tests.support.receiver import LOOPBACK, Receiver

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


@pytest.fixture(autouse=True)
def loopback(settings):
    settings.MODLEDGER_WEBHOOK_NETWORKS = [LOOPBACK]


@contextmanager
def answering(*replies, pause=0):
    """A server that takes one connection for each reply, sends the reply's pieces, and hangs up."""

    def serve():
        for pieces in replies:
            with suppress(OSError), server.accept()[0] as client:
                client.recv(65536)
                for piece in pieces:
                    client.sendall(piece)
                    time.sleep(pause)

    with socket.create_server(("127.0.0.1", 0)) as server:
        Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{server.getsockname()[1]}/"


def outcome(url, times=1):
    with closing(connection.Connection(Url.parse(url))) as client:
        try:
            for _ in range(times):
                reply = client.post(lambda: ({}, b'{"data":{}}'))
        except Refused as refusal:
            return str(refusal)
    return "delivered" if reply.status < 300 else f"It answered {reply.status}."


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        ([b"HTTP/1.1 100 Continue\r\n\r\n", OK], "delivered"),
        ([b"HTTP/1.1 200 OK\r\nX-Folded: one,\r\n two\r\nContent-Length: 0\r\n\r\n"], "delivered"),
        ([b"HTTP/1.1 200 OK\r\nNo colon\r\nContent-Length: 0, 0\r\n\r\n"], "delivered"),
        ([b"HTTP/1.1 100 Continue\r\n\r\n", b"HTTP/1.1 503 Busy\nX: 1\n\n"], "It answered 503."),
        ([b"HTTP/1.1 200 OK\r\n" + b"X: 1\r\n" * 101 + b"\r\n"], "Its answer was not valid HTTP, or had more"),
        ([b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n", OK], "delivered"),
        ([b"HTTP/1.1 200 OK\r\nTransfer-Encoding: identity\r\nContent-Length: 99999999999999\r\n\r\n"], "delivered"),
        ([b"HTTP/1.0 200 OK\r\n\r\nuntil the end"], "delivered"),
        (chain([b"HTTP/1.1 200 OK\r\n\r\n"], repeat(b"x" * 9999)), "delivered"),
        ([b"HTTP/1.1 500 a member's text\r\n\r\na member's text"], "It answered 500."),
        (chain([b"HTTP/1.1 200 OK\r\nX: "], repeat(b"x" * 9999)), "Its answer was not valid HTTP, or had more"),
        (repeat(b"HTTP/1.1 102 Processing\r\n\r\n"), "Its answer was not valid HTTP, or had more"),
        ([b"220 a mail server\r\n\r\n"], "Its answer was not valid HTTP"),
        ([b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n"], "Its answer was not valid HTTP"),
        ([], "It closed the connection without an answer."),
    ],
)
def test_only_the_status_counts_and_no_reply_is_read_for_ever(pieces, expected):
    with answering(pieces) as url:
        assert outcome(url).startswith(expected)


def test_reply_that_drips_is_cut_off_at_the_deadline(settings):
    settings.MODLEDGER_WEBHOOK_TIMEOUT_SECONDS = 0.3
    with answering(chain([b"HTTP/1.1 200 OK\r\nX: "], repeat(b"x")), pause=0.02) as url:
        assert outcome(url) == "It did not answer within 0.3 s."


def test_kept_connection_that_the_server_closed_is_not_a_failure():
    with answering([OK], [OK], [OK]) as url:
        assert outcome(url, times=3) == "delivered"


def test_header_cannot_hold_a_line_break(receiver):
    with closing(connection.Connection(Url.parse(receiver.url))) as client, pytest.raises(ValueError, match="header"):
        client.post(lambda: ({"X": "1\r\nY: 2"}, b""))
    assert receiver.requests == []


def test_redirect_is_not_followed(receiver):
    receiver.answer = lambda data: (307, {"Location": f"{receiver.url}/elsewhere"})
    assert outcome(receiver.url) == "It answered 307."
    assert [request.path for request in receiver.requests] == ["/hook"]


def test_closed_port_is_named():
    assert outcome(f"http://127.0.0.1:{free_port()}/") == "It refused the connection."


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"])
def test_loopback_is_refused_however_it_is_spelled(settings, receiver, host):
    settings.MODLEDGER_WEBHOOK_NETWORKS = []
    assert "MODLEDGER_WEBHOOK_NETWORKS" in outcome(receiver.url.replace("127.0.0.1", host))
    assert receiver.requests == []


def test_name_is_resolved_once_so_its_answer_cannot_change_after_the_check(monkeypatch, receiver):
    resolve, asked = socket.getaddrinfo, []

    def resolver(host, *args, **options):
        asked.append(host)
        return resolve("127.0.0.1", *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolver)
    assert outcome(receiver.url.replace("127.0.0.1", "forum.test")) == "delivered"
    assert asked.count("forum.test") == 1
    assert receiver.requests[0].headers["Host"] == f"forum.test:{receiver.server_port}"


def test_https_needs_a_trusted_certificate_for_the_host(tmp_path, monkeypatch):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, tmp_path / "server.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(path)
    with Receiver(tls) as receiver:
        assert outcome(receiver.url).startswith("Its certificate was not accepted")
        monkeypatch.setattr(connection, "tls_context", lambda: ssl.create_default_context(cafile=path))
        assert outcome(receiver.url.replace("127.0.0.1", "localhost")).startswith("Its certificate was not accepted")
        assert outcome(receiver.url, times=2) == "delivered"
    assert len(receiver.requests) == 2


def test_retry_after_is_seconds_or_a_date():
    later = format_datetime(datetime.now(UTC) + timedelta(hours=2), usegmt=True)
    assert 3600 < connection.seconds_from(later) <= 7200
    odd = ["120", "", "-5", "soon", "²", "Wed, 21 Oct 2015 07:28:00 GMT"]
    assert list(map(connection.seconds_from, odd)) == [120, 0, 0, 0, 0, 0]
    assert Refused("", retry_after=connection.seconds_from("9" * 5000)).retry_after == 24 * 3600
