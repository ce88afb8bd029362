"""An export's ZIP, written in flat memory: JSON for machines, a page for the person, their files and a manifest."""

import errno
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import msgspec
from django.template.loader import render_to_string
from django.utils import timezone, translation
from django.utils.html import escape

from ledger import entities, member_export
from ledger.formats import canonical
from ledger.identity import languages
from ledger.identity.models import Member
from ledger.runtime import file_storage
from privacy.exports import export_files, export_page
from privacy.models import Export

CHUNK_BYTES = 2**20
# Where the sections go in the page's template.
SECTIONS_MARK = "<!-- sections -->"


def write(target: IO[bytes], export: Export, progress: Callable[[int], None]) -> None:
    with (
        ZipFile(target, "w") as archive,
        TemporaryFile() as page,
        TemporaryFile() as proofs,
        translation.override(languages.of(export.resource_id)),
    ):
        _Writer(archive, page, proofs, progress).write(export)


class _Writer:
    def __init__(self, archive: ZipFile, page: IO[bytes], proofs: IO[bytes], progress: Callable[[int], None]) -> None:
        self.archive, self.page, self.progress = archive, page, progress
        self.made_at = timezone.now()
        self.entries: list[dict[str, Any]] = []
        self.counts: dict[str, int] = {}
        self.on_page = Counter[str]()
        # Each file's key in the storage, by its path in the ZIP.
        self.files: dict[str, str] = {}
        # A ZIP takes one entry at a time, so proofs wait in a file. These are their sizes, by path.
        self.proofs, self.proof_sizes = proofs, dict[str, int]()

    def write(self, export: Export) -> None:
        sections = member_export.sections.items()
        accounts = [account.id for account in export.resource.with_merged()]
        for name, section in sections:
            self._add(f"data/{name}.json", self._section(name, section, accounts))
        for path, key in self.files.items():
            try:
                file = file_storage.read(key)
            except file_storage.Missing:
                # A crash is tried again, and the next attempt leaves out a file that was deleted meanwhile.
                raise FileNotFoundError(errno.ENOENT, "A file is missing from storage") from None
            with file:
                self._add(path, file.chunks(CHUNK_BYTES))
        self.proofs.seek(0)
        for path, size in self.proof_sizes.items():
            self._add(path, [self.proofs.read(size)])
        contents = [(name, translation.gettext(section.title), self.on_page[name]) for name, section in sections]
        self._add("index.html", self._index(export, contents))
        manifest = {"export_id": export.id, "user_id": export.resource_id, "created_at": self.made_at}
        manifest |= {"accounts": accounts, "items": self.counts, "files": self.entries}
        self._add("manifest.json", [msgspec.json.format(canonical.encode(manifest))])

    def _section(self, name: str, section: member_export.Section, accounts: list[str]) -> Iterator[bytes]:
        """Gives its JSON, and adds its part to the page on the way."""
        count = 0
        yield b"["
        for count, item in enumerate(section.items(accounts), 1):
            path = self._path_for(*item.file) if item.file else None
            paths = {"file": path} if path else {}
            if item.proof:
                paths["proof"] = f"proofs/proof-{item.fields['id']}.json"
                self.proof_sizes[paths["proof"]] = self.proofs.write(item.proof)
            yield (b",\n" if count > 1 else b"\n") + canonical.encode(item.fields | paths)
            if card := export_page.card(item, paths):
                title = escape(translation.gettext(section.title))
                heading = "" if self.on_page[name] else f'<h2 id="{escape(name)}">{title}</h2>\n'
                self.page.write(f"{heading}{card}".encode())
                self.on_page[name] += 1
            self.progress(1)
        self.counts[name] = count
        yield b"\n]\n"

    def _path_for(self, key: str, name: str) -> str:
        """The number keeps twins apart."""
        path = f"files/{len(self.files) + 1}-{export_files.safe_name(name) or 'file'}"
        self.files[path] = key
        return path

    def _index(self, export: Export, contents: list[tuple[str, str, int]]) -> Iterator[bytes]:
        member = entities.find(Member, export.resource_id)
        context: dict[str, Any] = {"member_id": export.resource_id, "name": member and member.username}
        context |= {"made_at": self.made_at, "contents": contents, "language": translation.get_language()}
        start, _, end = render_to_string("privacy/export_index.html", context).partition(SECTIONS_MARK)
        yield start.encode()
        self.page.seek(0)
        yield from iter(lambda: self.page.read(CHUNK_BYTES), b"")
        yield end.encode()

    def _add(self, path: str, chunks: Iterable[bytes]) -> None:
        info = ZipInfo(path, self.made_at.timetuple()[:6])
        info.compress_type = ZIP_DEFLATED
        digest = sha256()
        with self.archive.open(info, "w", force_zip64=True) as entry:
            for chunk in chunks:
                entry.write(chunk)
                digest.update(chunk)
                self.progress(0)
        self.entries.append({"path": path, "bytes": info.file_size, "sha256": digest.hexdigest()})
