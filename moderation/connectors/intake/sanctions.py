"""Telling the decisions that were made on a platform from the echoes of ours."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec import UNSET

from ledger.formats.ids import operation_key
from moderation.connectors import enforcements, queries, unsent
from moderation.connectors.intake.batch import Batch, storable
from moderation.connectors.models import Enforcement
from moderation.connectors.records import SAME_END, USER, Ref, Restriction, Warned
from moderation.external import services as external
from moderation.external.decisions import CHARACTERS, ExternalDecision
from moderation.models import Suspension
from moderation.queries import standing, targets
from moderation.services import actions, suspensions

CAME_BACK = "It is back on the platform, which its author can have caused. Choose Try again, or reverse the hide."


def take_restrictions(batch: Batch, found: Sequence[Restriction]) -> None:
    latest = {(one.target, one.kind): one for one in found if one.target not in batch.left_out}
    for one in _differing(batch, list(latest.values())):
        if one.partial:
            batch.wanted.add(one.target)
        elif batch.trusts(one.target):
            # Under the lock, a backfill and a polling pass that both saw it record it once.
            targets.lock([batch.connection.name_of(one.target)])
            if _differing(batch, [one]):
                _decide(batch, one)


def _differing(batch: Batch, found: Sequence[Restriction]) -> list[Restriction]:
    ours = batch.connection.ours
    states = batch.states(one.target for one in found if one.kind != "suspend")
    members = [ours(one.target.id) for one in found if one.kind == "suspend"]
    suspended = suspensions.of_people(members) if members else {}

    def differs(one: Restriction) -> bool:
        if one.kind == "suspend":
            return _suspension_differs(one, suspended[ours(one.target.id)], ours(one.target.id), batch.now)
        if one.target not in states:
            return one.in_force and not batch.trusts(one.target)
        return one.in_force != getattr(states[one.target], actions.SETS[one.kind][0])

    return list(filter(differs, found))


def _suspension_differs(one: Restriction, all_theirs: list[Suspension], member_id: str, now: datetime) -> bool:
    running = [each for each in all_theirs if each.covers(now)]
    if not one.in_force:
        return any(each.user_id == member_id for each in running)
    if isinstance(one.ends_at, datetime) and one.ends_at <= now:
        return False
    if not running or one.ends_at is UNSET:
        return not running
    # One that was made longer there is a new decision. One that was cut short shows when it ends.
    return all(each.valid_to and (one.ends_at is None or one.ends_at > each.valid_to + SAME_END) for each in running)


def _decide(batch: Batch, one: Restriction) -> None:
    name, kinds = batch.connection.name_of(one.target), (one.kind, queries.LIFTED_BY[one.kind])
    earlier = queries.decisions_on(name, one.kind)
    if not queries.is_settled(batch.connection, name, kinds, earlier, batch.now):
        return
    # A longer suspension there is news, whether or not ours went out.
    is_longer = one.kind == "suspend" and one.in_force and enforcements.running_suspensions(name[1])
    if not is_longer and unsent.list_latest(batch.connection, earlier):
        return
    if one.kind == "hide" and not one.in_force and (hide := _hide_undone_by_author(batch, one, earlier)):
        enforcements.leave_to_a_person(hide.id, CAME_BACK)
        return
    times = [at for each in earlier for at in (each.created_at, queries.undone_at(each)) if at]
    if any(at >= batch.now for at in times):
        return
    # Decisions count in the order of their dates, and this one is how things are now.
    at = one.at if one.at and one.at < batch.now and all(one.at > other for other in times) else batch.now
    action = kinds[not one.in_force]
    ends_at = one.ends_at if action == "suspend" and isinstance(one.ends_at, datetime) else None
    _record(batch, one.target, operation_key(action, *name, at.isoformat()), action, at, one, ends_at)


def _hide_undone_by_author(batch: Batch, one: Restriction, earlier: Sequence[Any]) -> Enforcement | None:
    """Our hide, if the author may have undone it: by an edit, or by taking back a deletion that we took for it."""
    sent = [each for hide in standing.in_force(earlier, "hide") for each in queries.enforcements_of(hide)]
    if not (hide := next((each for each in sent[::-1] if each.status == Enforcement.Status.ENFORCED), None)):
        return None
    undeleted_at = getattr(batch.states([one.target])[one.target], "deleted_changed_at", None)
    return hide if one.author_can_lift or (undeleted_at and undeleted_at > hide.created_at) else None


def take_warnings(batch: Batch, found: Sequence[Warned]) -> None:
    for one in found:
        if not external.recorded([batch.connection.ours(key := f"warn:{one.id}")]):
            _record(batch, Ref(USER, one.member_id), key, "warn", min(one.at, batch.now), one)


def _record(
    batch: Batch, target: Ref, key: str, action: str, at: datetime, told: Restriction | Warned, end: Any = None
) -> None:
    decision = ExternalDecision(
        external_id=batch.connection.ours(key),
        action=action,
        target_type=target.type,
        target_id=batch.connection.ours(target.id),
        decided_at=at,
        ends_at=end,
        decided_by=told.by and storable(told.by[: CHARACTERS["decided_by"]]),
        reason=told.reason and storable(told.reason[: CHARACTERS["reason"]]),
    )
    (outcome,) = external.record_decisions([decision])
    if outcome.error:
        batch.refuse(target, outcome.error)
    batch.changed |= not outcome.error
