"""Asking one witness to cosign one checkpoint (c2sp.org/tlog-witness)."""

import re
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime
from http import HTTPStatus
from typing import NamedTuple

from django.db import connection

from ledger.delivery.http import client
from ledger.delivery.http.addresses import Url
from ledger.delivery.retries import Refused
from ledger.formats.checkpoint import Checkpoint
from ledger.formats.cosignatures import WitnessKey
from ledger.formats.signed_notes import SIGNATURE_MARK, Signer
from ledger.log import tree

_REFUSALS: dict[int, str] = {
    HTTPStatus.NOT_FOUND: "It does not know this log, or the URL is wrong. Give its operator our origin and key.",
    HTTPStatus.FORBIDDEN: "It does not know our key. Give its operator the current one.",
}


class Disputed(Refused):
    """The witness has seen another history."""


class Cosigned(NamedTuple):
    signature: str
    at: datetime
    # Which of our keys it accepted.
    accepted: Signer


def ask(url: str, key: WitnessKey, checkpoint: Checkpoint, *, old: int, signers: Sequence[Signer]) -> Cosigned:
    """`old` is the size that we think it has cosigned. Each signer is tried until it knows one."""
    endpoint, corrected = Url.parse(f"{url}/add-checkpoint"), False
    # A slow witness must not hold a database connection.
    with closing(client.Connection(endpoint, before_wait=lambda: connection.close())) as witness:
        while True:
            signed = Checkpoint.signed(signers[0], checkpoint.size, checkpoint.root)
            status, answer = _send(witness, endpoint, signed, old)
            if status == HTTPStatus.OK:
                return Cosigned(*_cosignature(key, checkpoint, answer), accepted=signers[0])
            if status == HTTPStatus.FORBIDDEN and signers[1:]:
                signers = signers[1:]
                continue
            seen = _size_seen(status, answer)
            # Version 1.0.0 answers 409, and later ones 422, to the same size with another root.
            if status == HTTPStatus.UNPROCESSABLE_ENTITY or seen == old == checkpoint.size:
                raise Disputed(f"It has cosigned {old:,} events that are not this log's first {old:,}.")
            if seen is not None and seen > (size := tree.size()):
                raise Disputed(f"It has cosigned {seen:,} events, and this log had only {size:,}.")
            if seen is None or seen > checkpoint.size or corrected:
                raise Refused(_REFUSALS.get(status, f"It answered {status}."))
            old, corrected = seen, True


def _send(witness: client.Connection, endpoint: Url, checkpoint: Checkpoint, old: int) -> tuple[int, str]:
    proof = tree.in_base64(tree.consistency_proof(old, checkpoint.size))
    body = "\n".join([f"old {old}", *proof, "", checkpoint.note]).encode()
    message = {"Content-Type": "text/plain; charset=utf-8"}, body
    status, _, answer = witness.request("POST", endpoint.target, lambda: message, most_bytes=client.REPLY_BYTES)
    return status, answer.decode(errors="replace")


def _size_seen(status: int, answer: str) -> int | None:
    return int(answer) if status == HTTPStatus.CONFLICT and re.fullmatch(r"[0-9]{1,19}\n?", answer) else None


def _cosignature(key: WitnessKey, checkpoint: Checkpoint, answer: str) -> tuple[str, datetime]:
    for line in answer.splitlines():
        if at := key.signed_at(checkpoint, signature := line.removeprefix(SIGNATURE_MARK)):
            return signature, at
    raise Refused("Its answer has no valid cosignature by the key that was entered for it.")
