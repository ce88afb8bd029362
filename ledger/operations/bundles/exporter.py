"""Writing a bundle, a page of events at a time."""

from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256

from ledger import access, entities, erasure, registry
from ledger.entities import Name
from ledger.errors import Damaged, Invalid, NotFound, TooLarge
from ledger.events import ERASED_MEMBER
from ledger.formats import limits
from ledger.formats.checkpoint import Checkpoint
from ledger.formats.envelope import StoredEvent
from ledger.formats.ids import checked_id, new_id, stream_of
from ledger.keys import ciphertext, keyring
from ledger.keys.vault import Vault
from ledger.log import backlog, cosigned, tree
from ledger.models import DataKey
from ledger.operations.bundles import lines
from ledger.operations.bundles.events import BundleExported
from ledger.operations.bundles.files import types_with_files
from ledger.recorder import WorkflowEvent, record
from ledger.runtime import file_storage
from ledger.store import event_store, heads

EXPORT = access.permission("bundles.export_bundle", "Export bundles, with personal fields encrypted", reads_only=True)
EXPORT_READABLE = access.permission("bundles.export_readable_bundle", "Export bundles that hold data keys and files")

PAGE = 2000


def begin(
    *, aggregates: Sequence[Name] | None = None, readable: bool = False, since: Checkpoint | None = None
) -> lines.Header:
    """Settle what a bundle will hold, and record the act before any of it leaves."""
    chosen = _existing(aggregates, readable) if aggregates else None
    if readable:
        # Its files come last, when a download could only break off without a word.
        file_storage.exists("probe")
    backlog.wait()
    checkpoint, consistency = cosigned.awaited(tree.latest_checkpoint().size), None
    if since is not None:
        if since.size > checkpoint.size or tree.root(since.size) != since.root:
            raise Invalid("This log did not grow from that checkpoint.", field="checkpoint")
        consistency = lines.Consistency(since.size, tree.consistency_proof(since.size, checkpoint.size))
    record(WorkflowEvent(new_id(), BundleExported(checkpoint.size, chosen, readable)))
    verifiers = [str(verifier) for verifier in keyring.verifiers()]
    return lines.Header(lines.FORMAT, checkpoint.note, verifiers, chosen, readable, consistency)


def bundle(header: lines.Header, progress: Callable[[int, int], None] = lambda done, total: None) -> Iterator[bytes]:
    """The bundle's bytes, in pieces."""
    digest, signer = sha256(), keyring.signer()
    if str(signer.verifier) != header.verifier_keys[0]:
        raise Invalid("The signing key changed after this export began. Export again.")
    for piece in _body(header, progress):
        digest.update(piece)
        yield piece
    yield lines.encode(lines.Seal(digest.hexdigest(), signer.signature(lines.Seal.signed_text(digest.hexdigest()))))


def _existing(aggregates: Sequence[Name], readable: bool) -> list[Name]:
    if len(aggregates) > limits.PAGE_ROWS:
        raise TooLarge(f"Choose at most {limits.PAGE_ROWS:,} aggregates, or the whole ledger.", field="aggregates")
    names = {(checked_id(kind, "aggregates"), checked_id(name, "aggregates")) for kind, name in aggregates}
    for name in sorted(names):
        if not heads.of(*name).version:
            raise NotFound(f"The ledger has no {name[0]} {name[1]}.", field="aggregates")
    if readable:
        # Whoever imports these must also learn which of their members are closed.
        owners = DataKey.objects.filter(stream__in=[stream_of(*name) for name in names]).values_list("owner", flat=True)
        names.update((ERASED_MEMBER, member_id) for member_id in erasure.erased_among(owners))
    return sorted(names)


def _body(header: lines.Header, progress: Callable[[int, int], None]) -> Iterator[bytes]:
    yield lines.encode(header)
    size, done = Checkpoint.parse(header.checkpoint).size, 0
    chosen = None if header.aggregates is None else [heads.of(*name) for name in header.aggregates]
    total = size if chosen is None else sum(head.version for head in chosen)
    for page in event_store.between(0, size, PAGE) if chosen is None else _chosen(chosen, size):
        keys = _keys(page) if header.readable else {}
        events = [lines.Event.of(event) for event in page]
        for line, event in zip(events, page, strict=True):
            if chosen is not None:
                line.proof = tree.inclusion_proof(line.position, size)
            if keys:
                line.keys = {key_id: keys[key_id] for key_id in sorted(ciphertext.key_ids([event]))} or None
        yield b"".join(map(lines.encode, events))
        progress(done := done + len(page), total)
    if header.readable:
        for head in _with_files(chosen, size):
            yield from _files(head)
            progress(done, total)


def _chosen(chosen: list[heads.Head], size: int) -> Iterator[list[StoredEvent]]:
    for head in chosen:
        for page in event_store.history(head):
            yield [event for event in page if event.position is not None and event.position < size]


def _keys(page: list[StoredEvent]) -> dict[str, lines.Key]:
    key_ids, vault = ciphertext.key_ids(page), Vault()
    vault.load(key_ids)
    owners = dict(DataKey.objects.filter(key_id__in=key_ids).values_list("key_id", "owner"))
    return {key_id: lines.Key(secret=vault.key(key_id), owner=owners[key_id]) for key_id in key_ids}


def _with_files(chosen: list[heads.Head] | None, size: int) -> Iterator[heads.Head]:
    """The aggregates that may have files, and that the checkpoint covers."""
    types = types_with_files()
    for head in [head for head in chosen if head.aggregate_type in types] if chosen else heads.of_types(types):
        position = next(event_store.history(head, 1, 1))[0].position
        if position is not None and position < size:
            yield head


def _files(head: heads.Head) -> Iterator[bytes]:
    model = registry.models()[head.aggregate_type]
    for key in entities.get(model, head.aggregate_id).stored_files():
        try:
            file = file_storage.read(key)
        except file_storage.Missing:
            if key not in entities.get(model, head.aggregate_id).stored_files():
                continue
            raise Damaged(f"The file of {head.aggregate_type} {head.aggregate_id} is missing from storage.") from None
        with file:
            yield lines.encode(lines.File(key, head.aggregate_type, head.aggregate_id))
            yield from (lines.encode(lines.Chunk(data)) for data in file.chunks(lines.CHUNK_BYTES))
