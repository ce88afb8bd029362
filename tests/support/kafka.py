"""librdkafka's mock cluster, and a front for it that adds what it lacks: TLS, SASL and a limit on size."""

import ctypes
import hashlib
import hmac
import socket
import struct
from base64 import b64decode, b64encode
from contextlib import closing, suppress
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition, cimpl

TOPIC, PARTITIONS = "modledger.domain_events", 4
PRODUCE, API_VERSIONS, SASL_HANDSHAKE, SASL_AUTHENTICATE = 0, 18, 17, 36
# The Python binding does not offer the mock cluster's controls.
_library = ctypes.CDLL(cimpl.__file__)
for _name in ("conf_new", "new", "mock_cluster_new"):
    getattr(_library, f"rd_kafka_{_name}").restype = c_void_p
_library.rd_kafka_mock_cluster_bootstraps.restype = c_char_p


class MockKafka:
    def __init__(self, brokers=1):
        settings = c_void_p(_library.rd_kafka_conf_new())
        _library.rd_kafka_conf_set(settings, b"log_level", b"0", None, c_size_t(0))
        self._client = c_void_p(_library.rd_kafka_new(0, settings, None, c_size_t(0)))
        self._cluster = c_void_p(_library.rd_kafka_mock_cluster_new(self._client, brokers))
        self.ports = [int(each.split(b":")[1]) for each in self.control("cluster_bootstraps").split(b",")]
        self.url = f"kafka://127.0.0.1:{self.ports[0]}"
        self.control("topic_create", TOPIC.encode(), PARTITIONS, brokers)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.control("cluster_destroy")
        _library.rd_kafka_destroy(self._client)

    def control(self, name, *arguments):
        return getattr(_library, f"rd_kafka_mock_{name}")(self._cluster, *arguments)

    def advertise(self, host, port, broker=1):
        self.control("broker_set_host_port", broker, host.encode(), port)

    def answer_next_writes(self, *codes):
        self.control("push_request_errors_array", PRODUCE, c_size_t(len(codes)), (c_int * len(codes))(*codes))

    def messages(self):
        """As librdkafka's consumer reads them, partition by partition."""
        for broker, port in enumerate(self.ports, 1):
            self.advertise("127.0.0.1", port, broker)
        settings = {"group.id": "test", "enable.partition.eof": True, "fetch.wait.max.ms": 5, "log_level": 0}
        settings |= {"bootstrap.servers": f"127.0.0.1:{self.ports[0]}", "enable.auto.commit": False}
        found, ended = [], 0
        with closing(Consumer(settings)) as consumer:
            consumer.list_topics(TOPIC, 30)
            consumer.assign([TopicPartition(TOPIC, number, OFFSET_BEGINNING) for number in range(PARTITIONS)])
            while ended < PARTITIONS:
                if (message := consumer.poll(30)).error():
                    ended += 1
                else:
                    found.append(message)
        return sorted(found, key=lambda message: (message.partition(), message.offset()))

    def bodies(self):
        return [message.value() for message in self.messages()]


class Front(ThreadingTCPServer):
    """Stands before a cluster of one broker. `login` is a mechanism, a user name and a password."""

    daemon_threads = True

    def __init__(self, cluster, *, tls=None, login=None, most_bytes=2**30):
        super().__init__(("127.0.0.1", 0), _Requests)
        self.broker, self.tls, self.login, self.most_bytes = ("127.0.0.1", cluster.ports[0]), tls, login, most_bytes
        self.cluster, self.port = cluster, self.server_address[1]
        # The acks that each write asked for, and its producer id.
        self.writes = []
        cluster.advertise("127.0.0.1", self.port)

    def __enter__(self):
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Requests(BaseRequestHandler):
    def handle(self):
        tls = self.server.tls
        with (
            suppress(OSError),
            tls.wrap_socket(self.request, server_side=True) if tls else self.request as client,
            socket.create_connection(self.server.broker) as self.broker,
        ):
            self.is_known, self.exchange = not self.server.login, None
            while True:
                _write(client, self._answer(_read(client)))

    def _answer(self, request):
        key, version, correlation, name_length = struct.unpack_from(">hh4sh", request)
        body = request[10 + name_length :]
        if key == SASL_HANDSHAKE:
            mechanism = self.server.login[0].encode()
            self.exchange = (_plain if mechanism == b"PLAIN" else _scram)(*self.server.login)
            next(self.exchange)
            return correlation + struct.pack(">hih", 0 if body[2:] == mechanism else 33, 1, len(mechanism)) + mechanism
        if key == SASL_AUTHENTICATE:
            reply, self.is_known = self.exchange.send(body[4:])
            return correlation + struct.pack(">hhi", 58 * (reply is None), -1, len(reply or b"")) + (reply or b"")
        if key != API_VERSIONS and not self.is_known:
            raise ConnectionError
        if key == PRODUCE:
            batch = body[body.index(TOPIC.encode()) + len(TOPIC) + 12 :]
            self.server.writes.append((*struct.unpack_from(">h", body, 2), *struct.unpack_from(">q", batch, 43)))
            if len(request) > self.server.most_bytes:
                self.server.cluster.answer_next_writes(10)
        _write(self.broker, request)
        answer = _read(self.broker)
        if key == API_VERSIONS and version == 0:
            (count,) = struct.unpack_from(">i", answer, 6)
            sasl = struct.pack(">6h", SASL_HANDSHAKE, 0, 1, SASL_AUTHENTICATE, 0, 0)
            return answer[:6] + struct.pack(">i", count + 2) + answer[10:] + sasl
        return answer


def _plain(mechanism, user, password):
    is_right = (yield).split(b"\0")[1:] == [user.encode(), password.encode()]
    yield b"" if is_right else None, is_right


def _scram(mechanism, user, password):
    """The server's side of RFC 5802."""
    digest = mechanism.removeprefix("SCRAM-").replace("-", "").lower()
    salted = hashlib.pbkdf2_hmac(digest, password.encode(), b"salt", 4096)
    first = (yield).removeprefix(b"n,,")
    challenge = b"r=%sserver,s=%s,i=4096" % (first.partition(b",r=")[2], b64encode(b"salt"))
    final, _, proof = (yield challenge, False).partition(b",p=")
    said, key = b",".join([first, challenge, final]), hmac.digest(salted, b"Client Key", digest)
    signature = hmac.digest(hashlib.new(digest, key).digest(), said, digest)
    is_right = first.startswith(f"n={user},".encode()) and b64decode(proof) == bytes(map(int.__xor__, key, signature))
    verifier = b"v=" + b64encode(hmac.digest(hmac.digest(salted, b"Server Key", digest), said, digest))
    yield verifier if is_right else None, is_right


def _read(source):
    def exactly(count):
        data = b""
        while len(data) < count:
            if not (more := source.recv(count - len(data))):
                raise ConnectionError
            data += more
        return data

    if (size := int.from_bytes(exactly(4))) > 2**24:
        raise ConnectionError
    return exactly(size)


def _write(target, frame):
    target.sendall(len(frame).to_bytes(4) + frame)
