"""Checkpoints with their witnesses' signatures: which one to hand out. `ledger.delivery.witnesses` collects them."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any, NamedTuple

from django.utils import timezone

from ledger.formats.checkpoint import Checkpoint
from ledger.keys import keyring
from ledger.log import tree
from ledger.models import SignedCheckpoint
from ledger.runtime.hooks import Hook

# How often witnesses are asked, if the log has grown.
ROUND_SECONDS = 5
WAIT_SECONDS = ROUND_SECONDS + 2
# A witness that is further behind than this is not waited for, whatever the cause.
PATIENCE = timedelta(seconds=30)


class Cosignature(NamedTuple):
    checkpoint: Checkpoint
    # As "NAME BASE64".
    signature: str
    # Whether it is the latest of a witness that answered when it was last asked.
    is_current: bool


sources: Hook[Callable[[], Iterable[Cosignature]]] = Hook()


def latest() -> Checkpoint:
    return covering(tree.latest_checkpoint().size)


def published() -> Checkpoint:
    """The latest that the working witnesses have cosigned. A busy log's very latest would never be cosigned."""
    reach = _reach()
    return latest() if reach is None else covering(reach)


def covering(size: int) -> Checkpoint:
    """Of the checkpoints of at least this size, the one with the most cosignatures, and then the largest."""
    newest = tree.latest_checkpoint()
    found: dict[Checkpoint, list[str]] = defaultdict(list, {newest: []})
    for checkpoint, signature, _ in _of(newest.origin):
        if checkpoint.size >= size:
            found[checkpoint].append(signature)
    best = max(found, key=lambda checkpoint: (len(found[checkpoint]), checkpoint.size))
    return with_current_key(best).with_signatures(*found[best])


def awaited(size: int) -> Checkpoint:
    """As `covering`, after a few seconds' wait for those witnesses that are working."""
    deadline = time.monotonic() + WAIT_SECONDS
    while (reach := _reach()) is not None and reach < size and time.monotonic() < deadline:
        _pause()
    return covering(size)


def proof_document(position: int) -> dict[str, Any]:
    """A sealed position's proof, against a cosigned checkpoint if one covers it yet."""
    checkpoint = covering(position + 1)
    hashes = tree.in_base64(tree.inclusion_proof(position, checkpoint.size))
    return {"position": position, "hashes": hashes, "checkpoint": checkpoint.note}


def with_current_key(checkpoint: Checkpoint) -> Checkpoint:
    """One from before a rotation gets the new key's signature too. A row that we never signed gets none."""
    signer = keyring.signer()
    if signer.verifier.name != checkpoint.origin or checkpoint.is_signed_by([signer.verifier]):
        return checkpoint
    if not checkpoint.is_signed_by(keyring.verifiers()):
        return checkpoint
    return Checkpoint.signed(signer, checkpoint.size, checkpoint.root).with_signatures(*checkpoint.signatures)


def _of(origin: str) -> list[Cosignature]:
    return [each for source in sources for each in source() if each.checkpoint.origin == origin]


def _reach() -> int | None:
    """The size that all working witnesses have cosigned. None if there is no such witness."""
    sizes = {each.checkpoint.size for each in _of(tree.latest_checkpoint().origin) if each.is_current}
    return next(filter(_is_recent, sorted(sizes)), None)


def _is_recent(size: int) -> bool:
    outgrown = SignedCheckpoint.objects.filter(size__gt=size).order_by("size").first()
    return outgrown is None or timezone.now() - outgrown.created_at < PATIENCE


def _pause() -> None:
    time.sleep(0.1)
