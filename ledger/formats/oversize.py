"""Refusing JSON that is far past a limit while it is still bytes. Parsed, `[[],[],...]` takes 25 times the room."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec import Raw

from ledger.errors import Invalid, TooLarge
from ledger.formats import limits

# Each of these stands for at least one byte of the canonical form, however the caller spells the rest.
_MARKS = b',:[]{}".'
# Far more than the fields around a payload have, or a workflow's body, and still cheap to parse.
_FEW_MARKS = 100_000
# An escape takes six bytes for one. Only white space and a number's zeros can shrink by more.
_LONGEST_SPELLING = 6 * limits.PAYLOAD_BYTES
_PADDING = b" \t\r\n0"


class PayloadTooLarge(TooLarge):
    """Is larger than the limit of 1 MiB."""


class BatchTooLarge(TooLarge):
    """A batch holds at most 1,000 events."""


class _Event(msgspec.Struct):
    payload: Raw = Raw()
    metadata: Raw = Raw()


# The decoder passes over an array's items after the last field, so a million cost no more than one too many.
_FirstItems: Any = msgspec.defstruct(
    "_FirstItems", [(f"item{index}", Raw, Raw()) for index in range(limits.BATCH_EVENTS + 1)], array_like=True
)


def check(raw: bytes) -> None:
    """Refuse JSON that is certainly too large. The exact limits are checked after parsing."""
    if len(raw) <= limits.PAYLOAD_BYTES:
        return
    text = raw.removeprefix(BOM_UTF8).lstrip()
    with _naming_malformed(text):
        _check_event(text)


def batch_items(raw: bytes) -> list[Raw] | None:
    """The items of a large array, unparsed. None for anything else."""
    if len(raw) > limits.PAYLOAD_BYTES and (text := raw.removeprefix(BOM_UTF8).lstrip()).startswith(b"["):
        with _naming_malformed(text):
            items = msgspec.structs.astuple(msgspec.json.decode(text, type=_FirstItems))
            if items[-1]:
                raise BatchTooLarge
            return list(filter(None, items))
    return None


@contextmanager
def _naming_malformed(text: bytes) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        # With few values, the parser can afford to get as far as the fault, and it describes it better.
        if _marks(text) > _FEW_MARKS:
            raise Invalid(f"The text is not valid JSON: {str(error).removeprefix('JSON is malformed: ')}.") from None


def _check_event(text: bytes) -> None:
    event = msgspec.json.decode(text, type=_Event) if text.startswith(b"{") else _Event()
    other_marks = _marks(text)
    for field in event.__struct_fields__:
        value = bytes(getattr(event, field))
        marks = _marks(value)
        if marks > limits.PAYLOAD_BYTES or len(value.translate(None, _PADDING)) > _LONGEST_SPELLING:
            raise PayloadTooLarge(field=field)
        other_marks -= marks
    if other_marks > _FEW_MARKS:
        raise TooLarge("There are too many values outside `payload` and `metadata`.")


def _marks(text: bytes) -> int:
    return len(text) - len(text.translate(None, _MARKS))
