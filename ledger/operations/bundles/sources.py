"""Another ledger's event as a draft of this one."""

import re
from collections.abc import Collection
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import sha256
from typing import Any

from ledger import registry, schema
from ledger.errors import Damaged, FutureVersion, Invalid, UnknownEventType
from ledger.formats import canonical, limits, times
from ledger.formats.envelope import StoredEvent
from ledger.formats.ids import MAIN, SERVER_PREFIXES, check_text, checked_id
from ledger.identity.events import STAFF, TOKEN
from ledger.keys import ciphertext
from ledger.keys.vault import KEY_ID_LENGTH
from ledger.operations.bundles import decryption, lines
from ledger.recorder.drafts import Draft, key_hash
from ledger.registry import EventType
from ledger.runtime.context import IMPORTED
from ledger.store import heads

# Events about the source installation itself.
SKIPPED = ("ledger.", "role.", "identity.", "outbox.", "search.")
_ACCOUNT = re.compile(rb'(?<=[\[:,{]")(?:staff|token):[^"\\]+(?=")')


class Source:
    """A ledger that is imported from, under the name that the operator gave it."""

    def __init__(self, name: str) -> None:
        self.name = name
        # The `cause` that is recorded for erasures imported from it.
        self.cause = f"import:{name}"
        self._is_local_account = lru_cache(maxsize=4096)(_is_local_account)

    def qualified(self, actor_id: Any) -> Any:
        """An actor's id here. Members keep theirs; the source's staff, tokens and programs get a prefix."""
        is_theirs = isinstance(actor_id, str) and actor_id.startswith(SERVER_PREFIXES)
        return f"{IMPORTED}:{self.name}:{actor_id}" if is_theirs else actor_id

    def owner(self, owner: str) -> str:
        """A data key's owner here. Owners that apps derive, such as `system:...`, are the same in any ledger."""
        return self.qualified(owner) if owner.startswith(("staff:", "token:")) else owner

    def key_hash(self, event_id: str) -> bytes:
        return key_hash(event_id, f"bundle {self.name}")

    def draft(self, line: lines.Event, closed: Collection[str] = ()) -> Draft:
        """Turn a bundle's event into a draft. The personal fields of `closed` members become erased ones."""
        event = line.stored()
        kind = _kind_of(event)
        private = decryption.personal_fields(event, line.keys)
        owners = {name: self.owner(field.owner) for name, field in private.items()}
        erased = {
            name: self._dead_key_id(event.stream, field)
            for name, field in private.items()
            if field.value is None or owners[name] in closed
        }
        values = {name: None if name in erased else field.value for name, field in private.items()}
        plain = _ACCOUNT.sub(self._unmistakable, event.payload) if kind else event.payload
        fields = _fields(event, plain, values)
        now = datetime.now(UTC)
        draft = Draft(
            event.event_type,
            event.aggregate_type,
            event.aggregate_id,
            MAIN,
            event.stream,
            kind,
            None,
            fields,
            plain if event.subject_id is None else canonical.encode(fields),
            event.schema_version or (kind.version if kind else 0),
            # Capped at the source's recording time. A future date would otherwise take effect as late as the import.
            times.effective(event.occurred_at, event.created_at).astimezone(UTC),
            now,
            IMPORTED,
            actor_id=self.qualified(event.actor_id),
            correlation_id=event.correlation_id,
            subject_id=event.subject_id,
            metadata=None if event.metadata is None else canonical.encode(values[ciphertext.METADATA]),
            expected_version=event.aggregate_version - 1,
            idempotency_key=f"bundle:{event.event_id}",
            key_hash=self.key_hash(event.event_id),
            origin=canonical.encode(
                {"source": self.name, "source_event_id": event.event_id, "source_hash": line.audit_hash}
            ).decode(),
            gated=False,
            source_owners=owners,
            erased=erased,
        )
        if kind:
            draft.data = _typed(kind, event.schema_version, draft.fields)
        return draft

    def _unmistakable(self, match: re.Match[bytes]) -> bytes:
        """Prefix an account id in a payload, but only if a local account has the same id."""
        account_id = match[0].decode()
        return canonical.encode(self.qualified(account_id))[1:-1] if self._is_local_account(account_id) else match[0]

    def _dead_key_id(self, stream: bytes, field: decryption.Field) -> str:
        return sha256(canonical.encode([self.name, stream.hex(), field.key_id])).hexdigest()[:KEY_ID_LENGTH]


def skipped_as(line: lines.Event) -> str | None:
    """The heading to count a skipped event under, or None. Events about the source installation are skipped."""
    if line.event_type.startswith(SKIPPED):
        return line.event_type.partition(".")[0]
    model = registry.model_of(line.aggregate_type)
    return str(model._meta.verbose_name) if model and model.is_setting else None


def check(line: lines.Event, draft: Draft) -> None:
    """Refuse what the recorder would not have taken. A signature says who wrote an event, not that it is sound."""
    for name in ("event_id", "event_type", "aggregate_type", "aggregate_id", "subject_id", "correlation_id"):
        if (value := getattr(line, name)) is not None:
            checked_id(value, name)
    # These grow with each ledger that they pass through.
    for name in (draft.actor_id or "", *(draft.source_owners or {}).values()):
        check_text(name, "actor_id")
        if len(name.encode()) > 4 * limits.ID_CHARACTERS:
            raise Invalid("Is too long.", field="actor_id")
    if draft.kind and draft.kind.first not in (None, line.aggregate_version == 1):
        raise Invalid(f"Cannot be version {line.aggregate_version} of its aggregate.", field="event_type")
    canonical.checked(draft.fields, "payload", allow_nul=draft.kind is None)


def _is_local_account(account_id: str) -> bool:
    return bool(heads.of(STAFF if account_id.startswith("staff:") else TOKEN, account_id).version)


def _kind_of(event: StoredEvent) -> EventType | None:
    kind = registry.kind_of(event.event_type, event.aggregate_type)
    if kind is None and event.schema_version:
        raise FutureVersion(f"This release does not know the event type {event.event_type}.")
    known_here = kind is not None or event.aggregate_type in registry.aggregate_types
    if known_here and (kind is None or kind.aggregate_type != event.aggregate_type or event.subject_id is not None):
        raise UnknownEventType(f"Here, the aggregate type {event.aggregate_type} has no such event type.")
    return kind


def _fields(event: StoredEvent, plain: bytes, values: dict[str, Any]) -> Any:
    if event.subject_id is not None:
        if ciphertext.WHOLE_PAYLOAD not in values:
            raise Invalid("It has a subject, and is not encrypted.", field="payload")
        return values[ciphertext.WHOLE_PAYLOAD] or {}
    try:
        fields = canonical.decode(plain)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise Invalid("Must be a JSON object.", field="payload")
    if ciphertext.is_encrypted(event):
        fields |= {name: values[name] for name in fields.pop(ciphertext.MARK)}
    return fields


def _typed(kind: EventType, version: int, fields: registry.Fields) -> Any:
    try:
        return schema.typed(kind, schema.upcast(kind, version, fields))
    except (Damaged, KeyError, TypeError, ValueError, AttributeError):
        raise Invalid(f"Does not fit version {version} of {kind.name}.", field="payload") from None
