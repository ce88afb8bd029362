"""Canonical JSON: sorted keys, no spaces, and numbers kept exactly."""

import json
from collections import Counter
from decimal import Decimal
from typing import Any

import msgspec

from ledger.errors import Invalid
from ledger.formats import limits, oversize
from ledger.formats.ids import check_text, printable

encode = msgspec.json.Encoder(order="sorted", decimal_format="number").encode
decode = msgspec.json.Decoder(float_hook=Decimal).decode
_CONTAINERS, _FRACTIONS = (dict, list, tuple), (float, Decimal)

# `decode` reads no longer integer, and counts its sign.
INTEGER_CHARACTERS = 4300
_INTEGERS = (-(10 ** (INTEGER_CHARACTERS - 1)), 10**INTEGER_CHARACTERS)
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def parse(raw: bytes) -> Any:
    """Read a caller's JSON. NaN and lone surrogates pass, so that `checked` can name their field."""
    try:
        oversize.check(raw)
        return _callers_json.decode(raw.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise Invalid(f"The text is not UTF-8 (at byte {error.start}).") from None
    except json.JSONDecodeError as error:
        raise Invalid(f"The text is not valid JSON: {error.msg} (at character {error.pos + 1}).") from None
    except RecursionError:
        raise _too_deep("payload") from None
    except (ValueError, ArithmeticError):
        raise Invalid("A number is too long to keep: the limit is 4,300 digits, and 18 in an exponent.") from None


def parse_lazily(raw: bytes) -> Any:
    """As `parse`, but a large array comes as an iterator, which parses one item at a time."""
    try:
        items = oversize.batch_items(raw)
    except RecursionError:
        raise _too_deep("payload") from None
    return parse(raw) if items is None else (parse(bytes(item)) for item in items)


def checked(value: object, field: str, *, allow_nul: bool = True) -> bytes:
    """The canonical bytes of a JSON object, or a refusal that names what cannot be kept."""
    if not isinstance(value, dict):
        raise Invalid("Must be a JSON object.", field=field)
    try:
        data = encode(value)
    except (TypeError, ValueError, RecursionError):
        _inspect(value, field, allow_nul)
        raise Invalid("Must hold only JSON values, under keys that are text.", field=field) from None
    if len(data) > limits.PAYLOAD_BYTES:
        raise oversize.PayloadTooLarge(field=field)
    # The encoder writes a float NaN as null. Walking every value is slow, so look for traces first.
    if (
        b"null" in data
        or b"NaN" in data
        or b"Inf" in data
        or data.count(b"{") + data.count(b"[") > limits.PAYLOAD_DEPTH
        or (not allow_nul and b"\\u0000" in data)
        or (len(data) > INTEGER_CHARACTERS and b"0" * INTEGER_CHARACTERS in data.translate(_DIGITS_AS_ZERO))
    ):
        _inspect(value, field, allow_nul)
    return data


def same(one: bytes, other: bytes) -> bool:
    """Whether two canonical texts say the same. A Python float and a decimal can spell one number differently."""
    return one == other or encode(decode(one)) == encode(decode(other))


def _inspect(value: object, field: str, allow_nul: bool) -> None:
    # The keys that lead to the value in hand. Spelling them out for each of a million values would take seconds.
    path: list[object] = []

    def walk(value: object) -> None:
        if isinstance(value, str):
            check_text(value, field, allow_nul=allow_nul)
        elif isinstance(value, _CONTAINERS):
            if len(path) >= limits.PAYLOAD_DEPTH:
                path.clear()
                raise _too_deep(field)
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                path.append(key)
                if isinstance(key, str):
                    walk(key)
                walk(item)
                path.pop()
        elif isinstance(value, int) or (isinstance(value, Decimal) and value.as_tuple().exponent == 0):
            if not _INTEGERS[0] < value < _INTEGERS[1]:
                raise Invalid(f"An integer is limited to {INTEGER_CHARACTERS:,} characters, with its sign.")
        elif isinstance(value, _FRACTIONS) and not Decimal(value).is_finite():
            raise Invalid("NaN and infinity cannot be kept in JSON.")

    try:
        walk(value)
    except Invalid as error:
        error.field = ".".join([field, *map(printable, path)])
        raise


def _too_deep(field: str) -> Invalid:
    return Invalid(f"Is nested deeper than the limit of {limits.PAYLOAD_DEPTH} levels.", field=field)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        name, _ = Counter(name for name, _ in pairs).most_common(1)[0]
        raise Invalid("Appears twice in one object.", field=printable(name))
    return fields


_callers_json = json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=_without_repeats)


def as_text(value: object) -> str:
    """An `enc_hook` that shows anything as text. `str` will not do: it gives a SafeString back as it is."""
    return str.__str__(str(value))
