"""The rules of a write that need no query, in the order that they apply."""

from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from ledger import gates, registry
from ledger.aggregates import Aggregate, Fact
from ledger.db import locks
from ledger.errors import InvalidTransition, VersionConflict
from ledger.formats import canonical
from ledger.formats.envelope import StoredEvent
from ledger.keys import ciphertext
from ledger.keys.vault import AGGREGATES_OWN, Vault
from ledger.recorder import writer
from ledger.recorder.drafts import Draft
from ledger.store.heads import Head


def new_head(draft: Draft) -> Head:
    return Head(draft.stream, draft.fork_id, draft.aggregate_type, draft.aggregate_id)


def decide(draft: Draft, head: Head, states: dict[bytes, Aggregate]) -> StoredEvent:
    """Check that the event can come next, and advance the head's version and the state."""
    if draft.kind or draft.expected_version is not None:
        _require_turn(draft, head.version, states.get(draft.stream))
    event = writer.unchained(draft)
    event.aggregate_version = head.version = head.version + 1
    moment = draft.occurred_at
    if draft.kind and (model := registry.model_of(draft.aggregate_type)):
        # A shallow copy, so that gates and guards see the author and parent that each event of a batch left.
        before = states.get(draft.stream)
        draft.state = states[draft.stream] = model.of(vars(before)) if before else model.blank(draft.aggregate_id)
        fact = Fact(draft.data, head.version, event.event_id, draft.actor_id, draft.occurred_at, draft.created_at)
        draft.state.advance(fact)
        moment = fact.effective_at
    if draft.kind or draft.subject_id or draft.metadata:
        draft.owners = _owners(draft, moment)
    return event


def _require_turn(draft: Draft, version: int, state: Aggregate | None) -> None:
    if draft.expected_version not in (None, version):
        raise VersionConflict(
            f"Expected version {draft.expected_version}, but the {draft.aggregate_type} is at version {version}.",
            field="expected_version",
            index=draft.index,
            current_version=version,
        )
    if draft.kind and draft.kind.first not in (None, version == 0) and (state is None or state.has_begun):
        problem = "already exists" if version else "has not been created"
        message = f"The {draft.aggregate_type} {draft.aggregate_id} {problem}."
        raise InvalidTransition(message, field="aggregate_id", index=draft.index)


def _owners(draft: Draft, moment: datetime) -> dict[str, str]:
    owners = {}
    for name, mark in draft.kind.personal.items() if draft.kind else ():
        if draft.fields.get(name) is not None:
            is_given = not mark.of or hasattr(draft.data, mark.of)
            owner = getattr(draft.data, mark.of or "", None) if is_given else draft.state.member_at(mark.of, moment)
            owners[name] = owner or AGGREGATES_OWN
    if draft.subject_id:
        owners[ciphertext.WHOLE_PAYLOAD] = draft.subject_id
    if draft.metadata:
        # With no actor, it is taken to be about whoever the event is about.
        owners[ciphertext.METADATA] = draft.actor_id or next(iter(owners.values()), AGGREGATES_OWN)
    return owners | draft.source_owners if draft.source_owners else owners


class Needs(NamedTuple):
    """What a write must hold steady, and read, before it is stored."""

    guards: set[locks.Guard]
    gates: gates.Watched
    probes: set[bytes]
    # Pairs of main stream and owner.
    keys: set[tuple[bytes, str]]


def needs(drafts: list[Draft], chains: dict[bytes, Head]) -> Needs:
    guards: set[locks.Guard] = set()
    for draft in drafts:
        if draft.owners:
            guards.update(locks.member(owner) for owner in draft.owners.values() if owner)
        # A gate may judge the actor, as when a member edits somebody else's post.
        if draft.actor_id and (draft.owners or gates.watching(draft.event_type, False)):
            guards.add(locks.member(draft.actor_id))
        if draft.state is not None:
            guards.update(draft.state.guards())
    watched = gates.watched(drafts)
    probes = {probe for each in watched.values() for _, probes in each for probe in probes}
    keys = {(chains[draft.stream].main_stream, owner) for draft in drafts for owner in (draft.owners or {}).values()}
    return Needs(guards, watched, probes, keys)


def encrypt(draft: Draft, event: StoredEvent, head: Head, vault: Vault) -> None:
    if not draft.owners:
        return

    def sealed(owner: str, name: str, plain: bytes) -> str:
        if draft.erased and name in draft.erased:
            return f"{draft.erased[name]}."
        return vault.encrypt(head, owner, name, plain)

    owners = dict(draft.owners)
    if draft.metadata:
        event.metadata = sealed(owners.pop(ciphertext.METADATA), ciphertext.METADATA, draft.metadata).encode()
    if owners:
        fields: dict[str, Any] = (
            {ciphertext.WHOLE_PAYLOAD: msgspec.Raw(draft.plain)} if draft.subject_id else dict(draft.fields)
        )
        fields[ciphertext.MARK] = {
            name: sealed(owner, name, canonical.encode(fields.pop(name))) for name, owner in owners.items()
        }
        event.payload = canonical.encode(fields)
