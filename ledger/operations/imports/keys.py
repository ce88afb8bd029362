"""Idempotency keys for lines that have none, so that importing a file again adds nothing.

A line's key is its shape, which is all of it but the personal text, and how often that shape has come up in
the file. So a key says nothing of the text, and stays the same when other lines are fixed, added or removed.

A line with its own time is the same fact in any file. One without is the same only in the same file: one
that opens with the same line, or that stands at the path of an import that stopped.
"""

import itertools
from collections import Counter
from collections.abc import Sequence
from copy import copy
from hashlib import sha256
from types import TracebackType
from typing import Self
from uuid import UUID

import msgspec

from ledger import db
from ledger.errors import IdempotencyConflict, Unavailable
from ledger.formats import canonical
from ledger.formats.ids import new_id
from ledger.jobs.interrupts import INTERRUPTS
from ledger.models import IdempotencyKey, ImportedFile
from ledger.recorder import idempotency
from ledger.recorder.drafts import COMPARED, IMPORT, Draft, key_hash

SQL = db.queries(__file__, "tallies")
_HAS_TIME = 1 << COMPARED.index("occurred_at")


class LineKeys:
    def __init__(self, path: str, source: str | None) -> None:
        self._path, self._source = path, source
        self._run = new_id()
        self._started = False
        self._file: ImportedFile | None = None
        # For the current batch: each keyless draft's shape and count, by its place.
        self._slots: dict[int, tuple[str, int]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if isinstance(error, (Unavailable, *INTERRUPTS, *db.OUTAGES)):
            return
        if self._file:
            ImportedFile.objects.filter(scope=self._file.scope).update(finished=error is None)
        # Ids are in the order of time, so this also clears what killed runs left over a week ago.
        week_ago = UUID(int=UUID(self._run).int - (7 * 86_400_000 << 80))
        db.rows(SQL["forget"], [self._run, week_ago])

    def assign(self, drafts: Sequence[Draft]) -> None:
        if drafts and not self._started:
            self._started, self._first = True, copy(drafts[0])
        shapes = {n: self._shape_in_scope(draft) for n, draft in enumerate(drafts) if draft.key_hash is None}
        shapes |= self._imported_with_no_subject({n: drafts[n] for n in shapes if drafts[n].subject_is_default})
        counts = Counter(shapes.values())
        seen = {shape: total - counts[shape] for shape, total in self._add(counts)}
        self._slots = {}
        for n, shape in shapes.items():
            seen[shape] += 1
            self._set(drafts, n, shape, seen[shape])

    def step_aside(self, drafts: Sequence[Draft], place: int) -> bool:
        """Give this draft, and later ones of its shape, the next key. Gives False if the line has a key of its own.

        This is for when a line of the same shape, but with other personal text, already has the key.
        """
        if place not in self._slots:
            return False
        shape = self._slots[place][0]
        self._add(Counter([shape]))
        for n, (other, count) in list(self._slots.items()):
            if other == shape and place <= n < len(drafts):
                self._set(drafts, n, shape, count + 1)
        return True

    def _set(self, drafts: Sequence[Draft], place: int, shape: str, count: int) -> None:
        self._slots[place] = (shape, count)
        drafts[place].set_key(_key(shape, count), IMPORT)

    def _add(self, counts: Counter[str]) -> list[db.Row]:
        return db.rows(SQL["add"], [self._run, list(counts), list(counts.values())]) if counts else []

    def _shape_in_scope(self, draft: Draft) -> str:
        return _shape(draft, self._source, None if draft.given & _HAS_TIME else self._scope())

    def _imported_with_no_subject(self, drafts: dict[int, Draft]) -> dict[int, str]:
        """The shapes of those lines that 0.1.0 imported, when the subject had no default."""
        shapes = {n: self._shape_in_scope(_with_no_subject(draft)) for n, draft in drafts.items()}
        hashes = {n: key_hash(_key(shape, 1), IMPORT, drafts[n].fork_id) for n, shape in shapes.items()}
        used = IdempotencyKey.objects.filter(key_hash__in=hashes.values()).values_list("key_hash", flat=True)
        found = set(map(bytes, used))
        return {n: shape for n, shape in shapes.items() if hashes[n] in found}

    def _scope(self) -> str:
        if self._file is None:
            path = sha256(canonical.encode([self._source, ascii(self._path)])).hexdigest()
            opening, scope = self._identify(path)
            self._file, _ = ImportedFile.objects.get_or_create(opening=opening, path=path, scope=scope)
        return self._file.scope

    def _identify(self, path: str) -> tuple[str, str]:
        """The file's opening, which is its first line's shape and key, and its scope.

        Personal text is compared through the idempotency key, and never stored here.
        """
        first, files = self._first, ImportedFile.objects.order_by("-id")
        shape = _shape(first, self._source, first.idempotency_key)
        alike = list(files.filter(opening__startswith=shape))
        earlier = _shape(_with_no_subject(first), self._source, first.idempotency_key)
        if first.subject_is_default and (known := files.filter(opening__startswith=earlier).first()):
            return known.opening, known.scope
        # Erased text matches any, so the same path decides first.
        for known in sorted(alike, key=lambda known: known.path != path):
            if first.key_hash or _may_have_key(first, known.opening.removeprefix(f"{shape} ")):
                return known.opening, known.scope
        stopped = files.filter(path=path, finished=False).first()
        scope = stopped.scope if stopped else f"{shape}:{len(alike)}"
        if first.key_hash:
            return shape, scope
        in_scope = _shape(first, self._source, None if first.given & _HAS_TIME else scope)
        keys = (_key(in_scope, count) for count in itertools.count(1))
        return f"{shape} {next(key for key in keys if _may_have_key(first, key))}", scope


def _key(shape: str, count: int) -> str:
    return f"import:{shape}:{count}"


def _with_no_subject(draft: Draft) -> Draft:
    return msgspec.structs.replace(draft, subject_id=None)


def _may_have_key(draft: Draft, key: str) -> bool:
    """Whether the key is unused, or was used by this very line."""
    keyed = copy(draft)
    keyed.set_key(key, IMPORT)
    try:
        idempotency.first_receipts([keyed])
    except IdempotencyConflict:
        return False
    return True


def _shape(draft: Draft, *scope: str | None) -> str:
    personal = draft.kind.personal if draft.kind else ()
    fields = {name: value for name, value in draft.fields.items() if name not in personal}
    public = None if draft.subject_id else fields if draft.kind else msgspec.Raw(draft.plain)
    supplied = [getattr(draft, name) if draft.given >> bit & 1 else None for bit, name in enumerate(COMPARED)]
    parts = [
        *scope,
        draft.fork_id,
        draft.event_type,
        draft.aggregate_type,
        draft.aggregate_id,
        draft.subject_id,
        *supplied,
        public,
    ]
    return sha256(canonical.encode(parts)).hexdigest()[:32]
