"""Members, threads, posts and items: recording what differs between a record and the ledger."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, TextField, Value
from django.db.models.functions import Concat
from msgspec import UNSET

from ledger import entities, erasure, reading, registry
from ledger.identity.events import LANGUAGE
from ledger.recorder import NewEvent
from moderation.connectors import enforcements, records
from moderation.connectors.intake.batch import Batch, in_rounds, storable
from moderation.connectors.models import Enforcement, Tombstone
from moderation.connectors.records import ITEM, POST, THREAD, USER, Deletion, Entity, Ref
from moderation.external.decisions import CLOCK_SKEW

# The field that every edit carries, and the others that it may.
TEXT = {USER: "username", THREAD: "title", POST: "body", ITEM: "fields"}
PROFILE = ("email", "display_name", "bio", "language")
# The field that a `moved` event changes.
PLACE = {THREAD: "category_id", POST: "thread_id"}


def take_entities(batch: Batch, found: Sequence[Entity], reported: Collection[Ref]) -> None:
    for some in in_rounds(found, lambda one: one.ref):
        states = batch.states(some)
        payloads = {ref: _payload(batch, one) for ref, one in some.items()}
        owners = {
            ref: {batch.connection.ours(ref.id) if ref.type == USER else payload["author_user_id"]}
            | {states[ref].content_author if ref in states else None}
            for ref, payload in payloads.items()
        }
        erased = erasure.erased_among(set().union(*owners.values()))
        changes = {}
        for ref, one in some.items():
            is_unasked = payloads[ref].get("private") and not (batch.connection.private_messages or ref in reported)
            if ref in states:
                # Text that was erased here stays erased, whatever the platform still has.
                if not erased & owners[ref] and (ref.type == USER or states[ref].content_text is not None):
                    changes[ref] = list(_changes(batch, one, payloads[ref], states[ref]))
            elif is_unasked or erased & owners[ref]:
                batch.left_out.add(ref)
            else:
                changes[ref] = list(_creation(batch, one, payloads[ref]))
        batch.record(changes, states)


def _payload(batch: Batch, one: Any) -> dict[str, Any]:
    """The fields of its first event, without those that the platform did not give."""

    def ours(their_id: Any) -> Any:
        return their_id if their_id in (None, UNSET) else batch.connection.ours(their_id)

    fields = {TEXT[one.type]: getattr(one, TEXT[one.type]), "url": one.url}
    if one.type == USER:
        fields |= {name: None if (value := getattr(one, name)) == "" else value for name in PROFILE}
        if one.language and not re.search(str(LANGUAGE.pattern), one.language):
            fields["language"] = UNSET
    else:
        fields |= {"author_user_id": ours(one.author_id), "private": one.private}
        place = PLACE.get(one.type, "category_id")
        fields[place] = ours(getattr(one, place))
    if one.type == ITEM:
        parent_type, parent_id = one.parent or (None, None)
        fields |= {"kind": one.kind, "parent_type": parent_type, "parent_id": ours(parent_id)}
    return {name: storable(value) for name, value in fields.items() if value is not UNSET}


def _event(batch: Batch, ref: Ref, change: str, payload: dict[str, Any], at: datetime, by: Any = None) -> NewEvent:
    return NewEvent(f"{ref.type}.{change}", *batch.connection.name_of(ref), payload, by, at, observed=True)


def _edit(one: Entity, payload: dict[str, Any]) -> dict[str, Any]:
    names = registry.event_types[f"{one.type}.updated"].field_names
    return {name: value for name, value in payload.items() if name in names}


def _creation(batch: Batch, one: Entity, payload: dict[str, Any]) -> Iterator[NewEvent]:
    text, created_at = TEXT[one.type], one.created_at or one.edited_at or batch.now
    if payload[text] is None:
        payload = payload | {text: {} if one.type == ITEM else ""}
    author = batch.connection.ours(one.id) if one.type == USER else payload["author_user_id"]
    yield _event(batch, one.ref, "registered" if one.type == USER else "created", payload, created_at, author)
    # This dates its text, so that an earlier revision which comes later does not replace it.
    if one.edited_at and one.edited_at > created_at and payload[text]:
        yield _event(batch, one.ref, "updated", _edit(one, payload), one.edited_at)


def _changes(batch: Batch, one: Entity, payload: dict[str, Any], state: Any) -> Iterator[NewEvent]:
    text, ref = TEXT[one.type], one.ref
    if payload[text] is None:
        return
    dated = getattr(state, f"{text}_changed_at") or state.created_at
    edit = _edit(one, payload)
    if one.edited_at and payload[text] != getattr(state, text):
        # An answer from well after the last edit here is the present text, whatever date it has.
        if one.edited_at < dated and not (batch.seen_at and dated < batch.seen_at - CLOCK_SKEW):
            # A late revision joins the history. What else it says is as old as its text.
            if not _had(state, text, payload[text]):
                yield _event(batch, ref, "updated", {text: payload[text]}, one.edited_at)
            return
        if one.edited_at > batch.now:
            # The platform's clock is ahead, and the ledger dates nothing in the future, so the time proves little.
            batch.trusts(ref)
        if one.edited_at > dated:
            yield _event(batch, ref, "updated", {text: payload[text]}, one.edited_at)
            state = state.copy()
            setattr(state, text, payload[text])
            dated = one.edited_at

    def differs(name: str) -> bool:
        """Whether to record it now. What changed here after the request began is newer than the answer."""
        if name not in payload or payload[name] == getattr(state, name) or not batch.trusts(ref):
            return False
        is_owner = name == "author_user_id"
        changed_at = max(state.former_until or (), default=None) if is_owner else getattr(state, f"{name}_changed_at")
        return changed_at is None or changed_at <= batch.now

    if one.type == POST and payload["author_user_id"] and differs("author_user_id"):
        given = {name: payload[name] for name in ("author_user_id", text)}
        yield _event(batch, ref, "reassigned", given, batch.now)
    if any(differs(name) for name in edit):
        yield _event(batch, ref, "updated", edit, _latest(state, edit, dated) if one.edited_at else batch.now)
    if (place := PLACE.get(one.type)) and differs(place):
        yield _event(batch, ref, "moved", {place: payload[place]}, batch.now)


def _latest(state: Any, fields: Collection[str], since: datetime) -> datetime:
    return max(getattr(state, f"{name}_changed_at") or since for name in fields)


def _had(state: Any, field: str, text: Any) -> bool:
    return any(getattr(event.data, field, None) == text for event in reading.history(state.aggregate_type, state.id))


def take_deletions(batch: Batch, found: Sequence[Deletion]) -> None:
    # A webhook has no time to look for tombstones. The next polling pass does.
    for some in in_rounds([*(_unburied(batch) if batch.seen_at else ()), *found], lambda one: one.target):
        states = batch.states(some)
        changes = {}
        for ref, one in some.items():
            if ref in states:
                changes[ref] = list(_deletion(batch, one, states[ref]))
            elif one.deleted and ref not in batch.left_out:
                batch.trusts(ref)
                name = {"connection": batch.connection.id, "type": ref.type, "their_id": ref.id}
                Tombstone.objects.bulk_create(
                    [Tombstone(**name, deleted_at=one.at or batch.now)], ignore_conflicts=True
                )
        batch.record(changes, states)
        if gone := [batch.connection.name_of(ref) for ref, events in changes.items() if events and some[ref].deleted]:
            enforcements.note_gone(gone)


def _deletion(batch: Batch, one: Deletion, state: Any) -> Iterator[NewEvent]:
    ref, changed_at = one.target, getattr(state, "deleted_changed_at", None)
    if one.deleted == state.deleted or (ref.type == USER and not one.deleted):
        return
    if one.deleted and one.by_moderator and _was_removed_by_us(state, one):
        return
    is_dated = one.deleted and one.at is not None and (changed_at is None or one.at > changed_at)
    if (batch.trusts(ref) and (changed_at is None or changed_at <= batch.now)) or is_dated:
        at = one.at if is_dated and one.at else batch.now
        yield _event(batch, ref, "deleted" if one.deleted else "undeleted", {}, at)


def _was_removed_by_us(state: Any, deletion: Deletion) -> bool:
    """Whether it is the echo of our hide. As a deletion, it would start the clock of a retention policy."""
    sent = entities.where(Enforcement.on_target, [(state.aggregate_type, state.id)])
    at, restores = deletion.at, [one for one in sent if one.kind == "restore" and not deletion.for_good]
    still_there = state.hidden or any(one.is_outstanding or (at and at <= one.updated_at) for one in restores)
    return still_there and any(one.kind == "hide" for one in sent)


def _unburied(batch: Batch) -> list[Deletion]:
    """The deletions whose targets have arrived."""
    waiting = Tombstone.objects.filter(connection=batch.connection.id)
    found: list[Tombstone] = []
    for aggregate_type in waiting.values_list("type", flat=True).distinct():
        our_id = Concat(Value(batch.connection.ours("")), OuterRef("their_id"), output_field=TextField())
        found += waiting.filter(
            Exists(registry.models()[aggregate_type].objects.filter(id=our_id)), type=aggregate_type
        )
    if found:
        waiting.filter(id__in=[one.id for one in found]).delete()
    # It may have been brought back since.
    batch.wanted.update(one.ref for one in found)
    return [Deletion(one.ref, at=one.deleted_at) for one in found]


def take_unlisted(batch: Batch, found: Sequence[records.Unlisted]) -> None:
    states = {batch.connection.name_of(ref): state for ref, state in batch.states(one.target for one in found).items()}
    known = entities.with_ancestors(states)
    for name in states:
        line = [known[each] for each in entities.lineage(name, known) if each in known]
        if not any(getattr(state, flag, False) for state in line for flag in ("deleted", "hidden", "private")):
            batch.wanted.add(batch.connection.ref_of(*name))
