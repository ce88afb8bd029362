"""Hiding, locking and warning, and undoing them.

A target is hidden, or locked, while a hide or a lock stands on it.
"""

from collections.abc import Mapping, Sequence

from ledger import entities, erasure
from ledger.entities import Name
from ledger.errors import Invalid, InvalidTransition, LedgerError
from ledger.formats.ids import new_id, required
from ledger.identity import merges
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from moderation import events, reasons
from moderation.models import Action, Case, Reporter
from moderation.queries import queue, standing, targets
from moderation.queries.targets import Target
from moderation.services import rules
from moderation.services.rules import Grounds

# The flag that each kind of action sets, and to what.
SETS = {"hide": ("hidden", True), "restore": ("hidden", False), "lock": ("locked", True), "unlock": ("locked", False)}
SET_BY = {flag: action for action, (flag, value) in SETS.items() if value}


@unit_of_work
def take_action(
    *,
    action: str,
    target_type: str,
    target_id: str,
    reason: str,
    rule: str | None = None,
    automated: bool = False,
    expected_version: int | None = None,
) -> Action:
    check_applies(action, target_type)
    why = rules.grounds(reason, rule, automated)
    seen = targets.get(target_type, target_id)
    (target,) = targets.lock([seen.name], exclusively=changes_locking(action))
    if action in SETS and getattr(seen.state, flag := SETS[action][0], False) != getattr(target.state, flag, False):
        raise InvalidTransition(f"Another moderator acted on the {target.noun} at the same moment, and was first.")
    targets.require_unchanged(target, expected_version, "expected_version")
    return record_steps(*taking([(action, target)], why, cases=queue.open_on([target.name])))


@unit_of_work
def reverse_action(*, action_id: str, reason: str) -> Action:
    reason, action = required(reason), entities.get(Action, action_id)
    if action.action == Action.UNSUSPEND:
        raise InvalidTransition("The suspensions that it ended stay ended. Suspend the member again.")
    if not reverse_all([action], reason):
        raise InvalidTransition("The action was already reversed.")
    return entities.get(Action, action_id)


def check_applies(action: str, target_type: str) -> None:
    if action not in Action.Kind.values:
        raise Invalid(f"Must be one of: {', '.join(Action.Kind.values)}.", field="action")
    possible = [name for name in targets.CONTENTS if applies(action, name)]
    if target_type not in possible and action in SETS:
        raise Invalid(f"To {action}, it must be one of: {', '.join(sorted(possible))}.", field="target_type")


def applies(action: str, target_type: str) -> bool:
    return action not in SETS or SETS[action][0] in targets.CONTENTS[target_type].flags


def changes_locking(action: str) -> bool:
    return action in (Action.Kind.LOCK, Action.Kind.UNLOCK)


def obstacle(action: str, target: Target) -> LedgerError | None:
    if action == Action.Kind.WARN:
        return None if target.user_id else Invalid(f"The {target.noun} has no author to warn.", field="target_id")
    flag, value = SETS[action]
    if target.is_blank_profile and (value or not target.state):
        return InvalidTransition(f"The member has no display name or bio to {action}.")
    if action == Action.Kind.RESTORE and (withheld := target.state.withheld_because()):
        return InvalidTransition(f"The {target.noun} {withheld}, so restoring it would not show it.")
    return (
        None if value or getattr(target.state, flag) else InvalidTransition(f"The {target.object_noun} is not {flag}.")
    )


def why_needless(action: str, target: Target) -> str | None:
    """Why it is impossible, or would change nothing."""
    if refusal := obstacle(action, target):
        return refusal.message
    flag, value = SETS.get(action, ("", False))
    return f"The {target.object_noun} is already {flag}." if value and getattr(target.state, flag) else None


def taking(
    wanted: Sequence[tuple[str, Target]], why: Grounds, *, cases: Mapping[Name, Case], batch_id: str | None = None
) -> list[WorkflowEvent]:
    """Build two events for each action: the action, and its effect. The caller has locked the targets.

    `cases` has each target's open case, if it has one. An action concerns the member whom its case is about.
    """
    members = {target.name: _concerned(target, cases.get(target.name)) for _, target in wanted}
    members |= _behind_locks([target.name for action, target in wanted if action == Action.Kind.UNLOCK])
    present, erased = merges.addressees(members.values())
    steps, code = [], reasons.CODES.get(why.reason)
    for action, target in wanted:
        if refusal := obstacle(action, target):
            raise refusal
        action_id, concerned = new_id(), members[target.name]
        user_id, reason = concerned and present[concerned], None if code or concerned in erased else why.reason
        taken = events.ActionTaken(
            moderation_action_id=action_id,
            action=action,
            target_type=target.type,
            target_id=target.id,
            target_version=target.version,
            user_id=user_id,
            own_target=concerned == target.user_id,
            reason=reason,
            reason_code=code,
            target_kind=target.kind,
            batch_id=batch_id,
            **why.fields(cases.get(target.name)),
        )
        steps.append(WorkflowEvent(action_id, taken, f"moderation_action.taken:{action_id}"))
        if action in SETS:
            steps.append(_effect(target, *SETS[action], action_id, reason if taken.own_target else None))
        else:
            warned = events.UserWarned(action_id, target.type, target.id, str(user_id), reason)
            steps.append(WorkflowEvent(action_id, warned))
    return steps


def reverse_all(actions: Sequence[Action], reason: str | None, *, appeal_id: str | None = None) -> int:
    """Reverse those that still stand, and say how many. They are of one kind, on different targets."""
    kind, names = actions[0].action, [action.target for action in actions]
    locked = {target.name: target for target in targets.lock(names, exclusively=changes_locking(kind))}
    current = entities.lock_all((Action, action.id) for action in actions)
    active = [action for action in current if action.status == Action.Status.ACTIVE]
    erased = erasure.erased_among(action.user_id for action in active)
    taken = standing.actions_on(names if active and kind in SETS else ())
    steps = []
    for action in active:
        target, words = locked[action.target], None if action.user_id in erased else reason
        undone = events.ActionReversed(action.id, target.type, target.id, action.user_id, words, appeal_id)
        steps.append(WorkflowEvent(action.id, undone, f"moderation_action.reversed:{action.id}"))
        if kind in SETS and target.state:
            flag, others = SETS[kind][0], (one for one in taken[target.name] if one.id != action.id)
            if getattr(target.state, flag) != (value := bool(standing.in_force(others, SET_BY[flag]))):
                is_authors = action.own_target and action.user_id == target.user_id
                steps.append(_effect(target, flag, value, action.id, words if is_authors else None))
        elif kind == Action.MUTE and entities.lock(Reporter, target.id).moderation_action_id == action.id:
            steps.append(WorkflowEvent(target.id, events.ReporterUnmuted(target.id)))
    record_steps(*steps)
    return len(active)


def _concerned(target: Target, case: Case | None) -> str | None:
    """The target's owner now, unless the case is about something else in it."""
    return case.user_id if case and case.target != target.name else target.user_id


def _behind_locks(threads: Sequence[Name]) -> dict[Name, str | None]:
    """The member whom each thread's latest lock concerns. The reason for unlocking it is about them too."""
    taken = sorted(entities.where(Action.on_target, threads), key=lambda one: (one.created_at, one.target_version))
    locks = [one for one in taken if one.action == Action.Kind.LOCK and one.status == Action.Status.ACTIVE]
    return {one.target: one.user_id for one in locks}


def _effect(target: Target, flag: str, value: bool, action_id: str, reason: str | None) -> WorkflowEvent:
    # A reason on erased content would create a new data key for it, so only the action keeps the reason.
    reason = None if target.text is None else reason
    sets, clears = targets.CONTENTS[target.type].flags[flag]
    return WorkflowEvent(target.id, (sets if value else clears)(action_id, target.type, target.id, reason))
