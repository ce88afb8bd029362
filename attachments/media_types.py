"""What a file is, judged by its bytes alone."""

import codecs
import mimetypes
from pathlib import PurePosixPath
from typing import IO

import puremagic

from attachments import files

TEXT = "text/plain"
UNKNOWN = "application/octet-stream"
# Control characters other than those that editors and terminals leave in text.
_BINARY = bytes(code for code in range(32) if code not in b"\a\b\t\n\v\f\r\x1a\x1b")
_MARKUP = ("text/html", "image/svg+xml")
# Shorter ones, such as `<!--`, also start Markdown.
_MARKUP_SIGNATURE_BYTES = 5
_EXTENSIONS = {TEXT: [".txt", ".md", ".csv", ".tsv", ".log", ".json"], "image/webp": [".webp"]}


def detect(file: IO[bytes]) -> str:
    """The media type of a file that is not empty."""
    head = next(files.chunks(file))
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return TEXT
    is_text = all(chunk.translate(None, _BINARY) == chunk for chunk in files.chunks(file))
    head = head.removeprefix(codecs.BOM_UTF8).strip()
    try:
        matches = [match for match in puremagic.magic_string(head) if match.mime_type] if head else []
    except puremagic.PureError:
        matches = []
    if is_text:
        # Prose can start like anything: "BMX" has a bitmap's signature.
        return next((match.mime_type for match in matches if _is_a_text_format(match)), TEXT)
    # Compressed data can hold another format's signature by chance, but not at its start.
    matches.sort(key=lambda match: not head.startswith(match.byte_match))
    return next((match.mime_type for match in matches if not match.mime_type.startswith("text/")), UNKNOWN)


def fitting_name(file_name: str, media_type: str) -> str:
    """A name under which the saved file opens as what it is: text called `a.html` becomes `a.html.txt`."""
    extensions = _EXTENSIONS.get(media_type) or mimetypes.guess_all_extensions(media_type)
    fits = not extensions or PurePosixPath(file_name).suffix.lower() in extensions
    return file_name if fits else file_name + extensions[0]


def _is_a_text_format(match: puremagic.PureMagicWithConfidence) -> bool:
    is_markup = match.mime_type in _MARKUP and len(match.byte_match) >= _MARKUP_SIGNATURE_BYTES
    return is_markup or match.mime_type == "application/pdf"
