"""Ids that callers choose, and ids that the ledger derives."""

import os
from enum import Enum
from functools import lru_cache
from hashlib import sha256
from time import time_ns
from uuid import UUID

import msgspec

from ledger.errors import Invalid
from ledger.formats import limits

MAIN = "main"
SERVER_PREFIXES = ("staff:", "token:", "system:")


def new_id() -> str:
    """A UUIDv7, ordered to a quarter of a microsecond (RFC 9562, section 6.2, method 3)."""
    millis, nanos = divmod(time_ns(), 1_000_000)
    random = int.from_bytes(os.urandom(8)) >> 2
    text = (millis << 80 | 7 << 76 | (nanos * 4096 // 1_000_000) << 64 | 2 << 62 | random).to_bytes(16).hex()
    return f"{text[:8]}-{text[8:12]}-{text[12:16]}-{text[16:20]}-{text[20:]}"


def uuid_bytes(event_id: str) -> bytes:
    return bytes.fromhex(event_id.replace("-", ""))


def as_uuid(text: str) -> str | None:
    """The usual spelling of a UUID, or None if the text is not one."""
    try:
        return str(UUID(text))
    except ValueError:
        return None


def required(text: str | None, field: str = "reason") -> str:
    if not text or not text.strip():
        raise Invalid("Is required.", field=field)
    return text


@lru_cache(maxsize=1024)
def stream_of(aggregate_type: str, aggregate_id: str, fork_id: str = MAIN) -> bytes:
    """The 16 bytes that stand for an aggregate in indexes, where its full names would not fit."""
    return sha256(f"{fork_id}\0{aggregate_type}\0{aggregate_id}".encode()).digest()[:16]


def operation_key(operation: str, *parts: str | int | None) -> str:
    """An idempotency key for an operation on these parts. ("ab", "c") and ("a", "bc") differ."""
    return f"{operation}:{sha256(msgspec.json.encode(parts)).hexdigest()[:32]}"


def checked_id(value: object, field: str) -> str:
    """An id, type or key as text. An integer means its decimal text."""
    if type(value) is not str:
        if isinstance(value, bool) or not isinstance(value, int | str | UUID):
            raise Invalid("Must be text or an integer.", field=field)
        # The `str` of an enum's member can be its name.
        value = str(value.value if isinstance(value, Enum) else value)
    if not 0 < len(value) <= limits.ID_CHARACTERS:
        raise Invalid(f"Must be 1 to {limits.ID_CHARACTERS} characters long.", field=field)
    if not value.isprintable():
        check_text(value, field)
    return value


def checked_member_id(value: object, field: str) -> str:
    member_id = checked_id(value, field)
    if member_id.startswith(SERVER_PREFIXES):
        raise Invalid(f"Ids that start with {', '.join(SERVER_PREFIXES)} are the server's to give.", field=field)
    return member_id


def check_text(text: str, field: str, *, allow_nul: bool = False) -> None:
    """Refuse text that PostgreSQL or UTF-8 cannot hold."""
    if not allow_nul and "\0" in text:
        raise Invalid("Cannot hold a NUL character.", field=field)
    try:
        text.encode()
    except UnicodeEncodeError:
        raise Invalid("Cannot hold a lone surrogate.", field=field) from None


def printable(name: object) -> str:
    """A caller's field name, made safe to repeat in a message."""
    return repr(str(name)[:80])[1:-1]


def age_of(event_id: str) -> float:
    """Seconds since the event was recorded. The time is taken from its UUIDv7, as the event may be archived."""
    return max(0.0, round(time_ns() / 1e9 - int.from_bytes(uuid_bytes(event_id)[:6]) / 1000, 3))
