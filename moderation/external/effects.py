"""Bringing targets in line with all of their decisions. It goes by dates, so the order of arrival does not matter."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime

from ledger import entities, erasure
from ledger.entities import Name
from ledger.formats import limits
from ledger.identity import merges
from ledger.identity.events import USER
from ledger.recorder import STEPS_AT_ONCE, WorkflowEvent, record, unit_of_work
from moderation import events
from moderation.external import personal_data
from moderation.external.events import ELSEWHERE
from moderation.models import Action, Suspension
from moderation.queries import standing, targets
from moderation.queries.targets import Target
from moderation.services import actions


def with_accounts(names: Collection[Name]) -> list[Name]:
    """These, and the other accounts of the members among them."""
    accounts = merges.all_accounts(target_id for target_type, target_id in names if target_type == USER)
    return list(dict.fromkeys([*names, *((USER, each) for each in sorted(accounts))]))


def lock(names: Collection[Name]) -> dict[Name, Target]:
    """With members' other accounts, since an `unsuspend` on one ends the suspensions of all."""
    return {target.name: target for target in targets.lock(with_accounts(names))}


def owner(target: Target, moment: datetime) -> str | None:
    """The member who answered for it then."""
    if target.type == USER or target.state is None:
        return target.user_id
    return target.state.member_at(target.state.content.author, moment)


def settle(locked: Collection[Target]) -> None:
    """Set their flags, and end the suspensions that an `unsuspend` ended. The caller has locked them."""
    taken = standing.actions_on(with_accounts([target.name for target in locked]))
    flags = [step for target in locked if target.state for step in _flags(target, taken[target.name])]
    _record([*flags, *_ends([one for name, some in taken.items() if name[0] == USER for one in some])])


@unit_of_work
def catch_up(names: Sequence[Name]) -> None:
    """For content or a merge that came after decisions about it: give those to their members, and settle them."""
    locked = lock(names)
    nobodys = [one for one in entities.where(Action.on_target, names) if one.external_id and not one.user_id]
    owners = {one.id: owner(locked[one.target], one.created_at) for one in nobodys}
    attribute({action_id: member for action_id, member in owners.items() if member}, locked)
    settle(locked.values())


def attribute(members: Mapping[str, str], locked: Mapping[Name, Target]) -> None:
    """Give actions that were nobody's, by id, to these members, whose erasure then reaches their text."""
    if not members:
        return
    erased = erasure.erased_among(members.values())
    steps = []
    for one in entities.lock_all((Action, action_id) for action_id in members):
        text = () if members[one.id] in erased else (one.reason, one.external_decided_by)
        attributed = events.ActionAttributed(one.id, members[one.id], *text)
        attributed.target_kind = locked[one.target].kind
        steps.append(WorkflowEvent(one.id, attributed))
    _record(steps)
    personal_data.erase_first_copies([action_id for action_id, member in members.items() if member in erased])


def _flags(target: Target, taken: Sequence[Action]) -> Iterator[WorkflowEvent]:
    for flag, (sets, clears) in targets.CONTENTS[target.type].flags.items():
        kind = actions.SET_BY[flag]
        in_force = standing.in_force(taken, kind)
        lifts = [one for one in taken if one.action == standing.LIFTED_BY[kind] and one.status == standing.ACTIVE]
        if bool(in_force) != getattr(target.state, flag) and (causes := in_force or lifts):
            cause = max(causes, key=lambda one: one.created_at)
            effect = ELSEWHERE[sets if in_force else clears](cause.id, *target.name)
            yield WorkflowEvent(target.id, effect, occurred_at=cause.created_at)


def _ends(on_members: Sequence[Action]) -> Iterator[WorkflowEvent]:
    """A suspension, ours or theirs, ends with the first `unsuspend` that is dated while it ran."""
    people = merges.accounts_of(one.target_id for one in on_members if one.action == Action.UNSUSPEND)
    unsuspends = defaultdict(list)
    for one in sorted(on_members, key=lambda one: one.created_at):
        for account in people[one.target_id] if one.action == Action.UNSUSPEND else ():
            unsuspends[account].append(one)

    def ended_by(suspension: Suspension) -> Action | None:
        theirs = unsuspends[suspension.user_id]
        place = bisect_left(theirs, suspension.valid_from, key=lambda one: one.created_at)
        return theirs[place] if place < len(theirs) and suspension.covers(theirs[place].created_at) else None

    ended = [one for one in entities.where(Suspension.of_member, unsuspends) if ended_by(one)]
    for suspension in entities.lock_all((Suspension, one.id) for one in ended):
        if cause := ended_by(suspension):
            end = events.UnsuspendedElsewhere(suspension.id, suspension.user_id, cause.id, cause.created_at)
            yield WorkflowEvent(suspension.id, end, occurred_at=cause.created_at)


def _record(steps: Sequence[WorkflowEvent]) -> None:
    """Unlike `record_steps`, it leaves each event its own time."""
    for page in limits.in_pages(steps, most=STEPS_AT_ONCE):
        record(*page)
