"""A signed statement of the log's size and root (c2sp.org/tlog-checkpoint)."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

from ledger.errors import Invalid
from ledger.formats import signed_notes

_TEXT = re.compile(r"([^\n]+)\n(0|[1-9][0-9]{0,17})\n([A-Za-z0-9+/]{43}=)\n(?:[^\n]+\n)*")
NOTE_CHARACTERS = 64 * 1024


class Checkpoint(NamedTuple):
    origin: str
    size: int
    root: bytes
    note: str

    @classmethod
    def signed(cls, signer: signed_notes.Signer, size: int, root: bytes) -> Self:
        origin = signer.verifier.name
        return cls(origin, size, root, signer.note(f"{origin}\n{size}\n{b64encode(root).decode()}\n"))

    @classmethod
    def parse(cls, note: str) -> Self:
        """Read a note. This does not check its signature."""
        match = _TEXT.fullmatch(signed_notes.split(note)[0])
        if match is None:
            raise Invalid("This is not a checkpoint: it needs an origin, a size and a root hash, one a line.")
        return cls(match[1], int(match[2]), b64decode(match[3]), note)

    @classmethod
    def read(cls, path: Path) -> Self:
        """A checkpoint that somebody saved, with whatever line ends and outer white space."""
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            lines = [line.strip() for line in file.read(NOTE_CHARACTERS).splitlines() if line.strip()]
        signatures = [line for line in lines if line.startswith(signed_notes.SIGNATURE_MARK)]
        text = [line for line in lines if line not in signatures]
        return cls.parse("\n".join([*text, "", *signatures, ""]))

    @property
    def text(self) -> str:
        return signed_notes.split(self.note)[0]

    @property
    def signatures(self) -> list[str]:
        return signed_notes.split(self.note)[1]

    def with_signatures(self, *signatures: str) -> Self:
        return self._replace(note=self.note + "".join(f"{signed_notes.SIGNATURE_MARK}{each}\n" for each in signatures))

    def is_signed_by(self, verifiers: Iterable[signed_notes.Verifier]) -> bool:
        return signed_notes.is_signed_by(
            self.note, [verifier for verifier in verifiers if verifier.name == self.origin]
        )
