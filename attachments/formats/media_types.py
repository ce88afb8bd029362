"""What a file is, judged by its bytes alone."""

import codecs
import json
import mimetypes
import re
from pathlib import PurePosixPath
from typing import IO

import filetype

from attachments.storage import files

TEXT = "text/plain"
UNKNOWN = "application/octet-stream"
HEAD_BYTES = 8192
# Control characters other than those that editors and terminals leave in text.
_BINARY = bytes(code for code in range(32) if code not in b"\a\b\t\n\v\f\r\x1a\x1b")
# Readers pass over what a careless script printed before a PDF's header.
_PDF = re.compile(rb"(\xef\xbb\xbf)?\s*%PDF-\d")
# A whole document, and not prose that quotes a tag.
_MARKUP = re.compile(
    r"(?:\s|<\?xml.*?>|<!--.*?-->)*+<(?:!doctype\s+(html|svg)|(html|body|svg)(?=[\s/>])[^>]*+(?:(?<=/)>|>\s*<|>.*</\2>))",
    re.ASCII | re.DOTALL | re.IGNORECASE,
)
_EXTENSIONS = {
    TEXT: [".txt", ".md", ".csv", ".tsv", ".log", ".json"],
    "image/webp": [".webp"],
    "image/avif": [".avif"],
    "image/heic": [".heic", ".heif", ".hif"],
}
# `filetype` knows neither an animated AVIF nor a HEIC of more than 8 bits.
_BRANDS = {b"ftypavis": "image/avif", b"ftypheix": "image/heic"}


def detect(file: IO[bytes]) -> str:
    """The media type of a file that is not empty."""
    head = next(files.chunks(file))[:HEAD_BYTES]
    if _PDF.match(head):
        return "application/pdf"
    # Tells UTF-16 and UTF-32, with or without a mark. All else is "utf-8" to it.
    encoding = json.detect_encoding(head)
    # Before signatures, because prose can start like anything: "BMX" has a bitmap's.
    if _is_text(file, encoding):
        if markup := _MARKUP.match(head.decode(encoding, "replace")):
            return "image/svg+xml" if (markup[1] or markup[2]).lower() == "svg" else "text/html"
        return TEXT
    found = _BRANDS.get(head[4:12]) or filetype.guess_mime(head) or UNKNOWN
    return "image/png" if found == "image/apng" else found


def fitting_name(file_name: str, media_type: str) -> str:
    """A name under which the saved file opens as what it is: text called `a.html` becomes `a.html.txt`."""
    extensions = _EXTENSIONS.get(media_type) or mimetypes.guess_all_extensions(media_type)
    fits = not extensions or PurePosixPath(file_name).suffix.lower() in extensions
    return file_name if fits else file_name + extensions[0]


def _is_text(file: IO[bytes], encoding: str) -> bool:
    chunks = files.chunks(file)
    # Latin-1 and its like share their control characters with UTF-8, so only the wide encodings are decoded.
    if not encoding.startswith("utf-8"):
        chunks = (text.encode() for text in codecs.iterdecode(chunks, encoding))
    try:
        return all(chunk.translate(None, _BINARY) == chunk for chunk in chunks)
    except UnicodeError:
        return False
