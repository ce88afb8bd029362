"""Witnesses on loopback: a stand-in that is built on tlog-scales' checks, and the real aics-witness."""

import json
import socket
import subprocess
from base64 import b64decode, b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from time import time

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA44PrivateKey
from django.utils import timezone
from tlog_scales import signing, tlog

from ledger.delivery.witnesses import acts, rounds
from ledger.delivery.witnesses.models import Contact
from ledger.keys import keyring
from ledger.log import relay
from tests.support.background import wait_for
from tests.support.processes import ROOT, free_port

PROGRAM = ROOT / ".witness/bin/aics-witness"


def ask_witnesses(**options):
    """Seal, and run one round to its end, as if every rest were over."""
    relay.seal()
    Contact.objects.update(rests_until=timezone.now())
    for thread in rounds.start(**options):
        thread.join()


def signers_of(note, *keys):
    """Those of the keys that signed the note, in the view of tlog-scales."""
    checkpoint = tlog.Checkpoint.from_text(note)
    known = signing.VkeySet(*(signing.Vkey.from_string(str(key)) for key in keys))
    return {key.serialize() for key, _ in known.verify(checkpoint.signatures, checkpoint)}


class StandIn(ThreadingHTTPServer):
    """`answer` replaces its own, as a function that gives a status and a body. `forked` is its status for a fork."""

    def __init__(self, name="witness.test/w1", *, post_quantum=False, trusted=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.name = f"http://127.0.0.1:{self.server_port}/w", name
        self._secret = MLDSA44PrivateKey.generate() if post_quantum else Ed25519PrivateKey.generate()
        self._vkey = signing.Vkey(name, None, 6 if post_quantum else 4, self._secret.public_key().public_bytes_raw())
        self.key, self.trusted = self._vkey.serialize(), [trusted or str(keyring.signer().verifier)]
        self.size, self.root, self.statuses, self.answer, self.forked = 0, None, [], None, 422

    def __enter__(self):
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        self.id = acts.add(url=self.url, key=self.key).id
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def add_checkpoint(self, request):
        head, _, note = request.partition("\n\n")
        first, *hashes = head.split("\n")
        old, checkpoint = int(first.removeprefix("old ")), tlog.Checkpoint.from_text(note)
        if not any(key.startswith(f"{checkpoint.origin}+") for key in self.trusted):
            return 404, ""
        if not signers_of(note, *self.trusted):
            return 403, ""
        if old > checkpoint.size:
            return 400, ""
        if old != self.size:
            return 409, f"{self.size}\n"
        if old and old == checkpoint.size and self.root != checkpoint.root_hash:
            return self.forked, f"{self.size}\n"
        if 0 < old < checkpoint.size:
            try:
                proof = tlog.ConsistencyProof(old, checkpoint.size, [*map(b64decode, hashes)])
                proof.check(self.root, checkpoint.root_hash)
            except tlog.ConsistencyProofInvalid:
                return 422, ""
        self.size, self.root = checkpoint.size, checkpoint.root_hash
        return 200, f"— stranger {b64encode(bytes(76)).decode()}\n{self._cosign(checkpoint).serialize().strip()}\n"

    def _cosign(self, checkpoint):
        if isinstance(self._secret, MLDSA44PrivateKey):
            return signing.MLDSA44CosignatureSigner(self.name, self._secret).sign(checkpoint)
        now = int(time())
        signature = self._secret.sign(f"cosignature/v1\ntime {now}\n{checkpoint.serialize_body()}".encode())
        return signing.NoteSignature.from_vkey_signature(self._vkey, now.to_bytes(8) + signature)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"])).decode()
        answer = self.server.answer or self.server.add_checkpoint
        status, body = answer(request) if self.path == "/w/add-checkpoint" else (404, "")
        self.server.statuses.append(status)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass


@contextmanager
def real_witness(folder):
    """Gives the URL and the key of an aics-witness that knows the log's present key, and no later one."""
    if not PROGRAM.exists():
        pytest.skip("aics-witness is not installed: run `make witness`")
    folder.mkdir()
    port, verifier = free_port(), keyring.signer().verifier
    listen = ("--listen", f"127.0.0.1:{port}")

    def run(*arguments):
        return subprocess.run([PROGRAM, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    run("init", "--name", "witness.test/real", *listen)
    run("add-log", "--origin", verifier.name, "--vkey", str(verifier))
    key = json.loads(run("status", "--json"))["witness"]["vkey"]
    with subprocess.Popen([PROGRAM, "serve", *listen], cwd=folder) as server:
        try:
            wait_for(listens, 60)
            yield f"http://127.0.0.1:{port}", key
        finally:
            server.kill()
