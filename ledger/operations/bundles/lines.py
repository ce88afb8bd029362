"""The lines of a bundle: a header, the events, any files, and a seal over every byte before it."""

from collections.abc import Iterator
from datetime import datetime
from typing import IO, Annotated, Any, Self

import msgspec

from ledger.errors import Invalid
from ledger.formats import limits
from ledger.formats.envelope import COLUMNS, StoredEvent
from ledger.formats.ids import stream_of

FORMAT = 1
OPENING = b'{"type":"modledger-bundle"'
LINE_BYTES = 16 * limits.MIB
CHUNK_BYTES = 48 * 1024

Count = Annotated[int, msgspec.Meta(ge=0, le=limits.LAST_POSITION)]
Hash = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class Line(msgspec.Struct, omit_defaults=True, gc=False):
    pass


class Consistency(msgspec.Struct):
    """The proof that the checkpoint's tree grew from the one of this size."""

    size: Count
    hashes: list[bytes]


class Header(Line, tag="modledger-bundle"):
    format: int
    checkpoint: str
    # The one that seals the bundle, and then the installation's earlier ones.
    verifier_keys: Annotated[list[str], msgspec.Meta(min_length=1)]
    # Pairs of type and id. None for the whole ledger.
    aggregates: list[tuple[str, str]] | None
    readable: bool
    consistency: Consistency | None = None


class Key(msgspec.Struct, gc=False):
    owner: str
    # None once it is erased.
    secret: Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)] | None


class Event(Line, tag="event"):
    """A stored event, in the order of its columns."""

    event_id: str
    fork_id: str
    aggregate_type: str
    aggregate_id: str
    event_type: str
    schema_version: Count
    occurred_at: Moment
    created_at: Moment
    actor_id: str | None
    subject_id: str | None
    idempotency_key: str | None
    correlation_id: str | None
    causation_id: str | None
    app_version: str
    recorded_by: str
    origin: str | None
    payload: str
    metadata: str | None
    aggregate_version: Count
    previous_hash: Hash
    audit_hash: Hash
    position: Count
    proof: list[bytes] | None = None
    keys: dict[str, Key] | None = None

    @classmethod
    def of(cls, event: StoredEvent) -> Self:
        # Damaged bytes are carried as well as they can be, so that the verifier names the event.
        payload = event.payload.decode(errors="replace")
        metadata = None if event.metadata is None else event.metadata.decode(errors="replace")
        chain = (event.aggregate_version, event.previous_hash.hex(), event.audit_hash.hex(), event.position)
        columns: Any = (*msgspec.structs.astuple(event)[:_ENVELOPE], payload, metadata, *chain)
        return cls(*columns)

    def stored(self) -> StoredEvent:
        content = (self.payload.encode(), None if self.metadata is None else self.metadata.encode())
        stream = stream_of(self.aggregate_type, self.aggregate_id, self.fork_id)
        chain = (self.aggregate_version, bytes.fromhex(self.previous_hash), bytes.fromhex(self.audit_hash))
        columns: Any = (*msgspec.structs.astuple(self)[:_ENVELOPE], *content, stream, *chain, self.position)
        return StoredEvent(*columns)


class File(Line, tag="file"):
    """Starts a file. Its bytes are in the chunks that follow."""

    key: str
    aggregate_type: str
    aggregate_id: str


class Chunk(Line, tag="chunk"):
    data: bytes


class Seal(Line, tag="seal"):
    sha256: Hash
    signature: str

    @staticmethod
    def signed_text(digest: str) -> str:
        return f"modledger bundle v{FORMAT}\n{digest}\n"


_ENVELOPE = COLUMNS.index("payload")
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Header | Event | File | Chunk | Seal).decode


def encode(line: Line) -> bytes:
    return _encode(line) + b"\n"


def decode(raw: bytes) -> Line:
    try:
        return _decode(raw)
    except (ValueError, RecursionError):
        raise Invalid("It is not a line of a bundle.") from None


def raw_lines(file: IO[bytes]) -> Iterator[bytes]:
    """The file's lines. One that is too long, or cut off, comes without its line end."""
    return iter(lambda: file.readline(LINE_BYTES), b"")


def events_in(file: IO[bytes]) -> Iterator[tuple[int, Event]]:
    """A verified bundle's events from the start, each with its byte offset."""
    file.seek(0)
    offset = len(file.readline(LINE_BYTES))
    for raw in raw_lines(file):
        line = decode(raw)
        if not isinstance(line, Event):
            return
        yield offset, line
        offset += len(raw)


def event_at(file: IO[bytes], offset: int) -> Event:
    file.seek(offset)
    return msgspec.json.decode(file.readline(LINE_BYTES), type=Event)
