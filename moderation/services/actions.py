"""Hiding, locking and warning, and undoing them.

A target is hidden, or locked, if the latest of its actions on that flag which still stands says so.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from django.db import transaction

from ledger import entities, erasure
from ledger.errors import Invalid, InvalidTransition, LedgerError, VersionConflict
from ledger.formats.ids import new_id
from ledger.recorder import WorkflowEvent
from moderation import events
from moderation.content import events as content
from moderation.models import Action
from moderation.queries import queue, targets
from moderation.queries.targets import POST, THREAD, Target
from moderation.services import rules, step_writer
from moderation.services.rules import Grounds

# The flag that each kind of action sets, and to what.
SETS = {"hide": ("hidden", True), "restore": ("hidden", False), "lock": ("locked", True), "unlock": ("locked", False)}
LIFTED_BY = {"hide": "restore", "lock": "unlock"}
EFFECTS: dict[tuple[str, str, bool], type[content.Moderated]] = {
    (POST, "hidden", True): content.PostHidden,
    (POST, "hidden", False): content.PostRestored,
    (THREAD, "hidden", True): content.ThreadHidden,
    (THREAD, "hidden", False): content.ThreadRestored,
    (THREAD, "locked", True): content.ThreadLocked,
    (THREAD, "locked", False): content.ThreadUnlocked,
}


@transaction.atomic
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
    (target,) = targets.lock([seen], exclusively=changes_locking(action))
    if action in SETS and getattr(seen.state, flag := SETS[action][0]) != getattr(target.state, flag):
        raise InvalidTransition(f"Another moderator acted on the {target.noun} at the same moment, and was first.")
    if expected_version not in (None, target.version):
        raise VersionConflict(
            f"The {target.noun} has changed since you read it. Open it again first.",
            field="expected_version",
            current_version=target.version,
        )
    steps = taking([(action, target)], why, cases=queue.open_on(target.type, [target.id]))
    step_writer.write(steps)
    return entities.get(Action, steps[0].aggregate_id)


@transaction.atomic
def reverse_action(*, action_id: str, reason: str) -> Action:
    reason = step_writer.required(reason)
    if not reverse_all([entities.get(Action, action_id)], reason):
        raise InvalidTransition("The action was already reversed.")
    return entities.get(Action, action_id)


def check_applies(action: str, target_type: str) -> None:
    if action not in Action.Kind.values:
        raise Invalid(f"Must be one of: {', '.join(Action.Kind.values)}.", field="action")
    if action in SETS and (target_type, *SETS[action]) not in EFFECTS:
        possible = " or a ".join(kind for kind in targets.TYPES if (kind, *SETS[action]) in EFFECTS)
        raise Invalid(f"You can {action} only a {possible}.", field="target_type")


def changes_locking(action: str) -> bool:
    return action in (Action.Kind.LOCK, Action.Kind.UNLOCK)


def obstacle(action: str, target: Target) -> LedgerError | None:
    if action == Action.Kind.WARN:
        return None if target.user_id else Invalid(f"The {target.noun} has no author to warn.", field="target_id")
    flag, value = SETS[action]
    return None if value or getattr(target.state, flag) else InvalidTransition(f"The {target.noun} is not {flag}.")


def taking(
    wanted: Sequence[tuple[str, Target]], why: Grounds, *, cases: Mapping[str, str], batch_id: str | None = None
) -> list[WorkflowEvent]:
    """Two events for each action on a locked target: the action, and its effect.

    `cases` has the id of the case that reports opened, by the target's id.
    """
    erased = erasure.erased_among(target.user_id for _, target in wanted)
    steps = []
    for action, target in wanted:
        if refusal := obstacle(action, target):
            raise refusal
        action_id, reason = new_id(), None if target.user_id in erased else why.reason
        taken = events.ActionTaken(
            moderation_action_id=action_id,
            action=action,
            target_type=target.type,
            target_id=target.id,
            target_version=target.version,
            user_id=target.user_id,
            reason=reason,
            rule=why.rule.id,
            rule_version=why.rule.version,
            automated=why.automated,
            case_id=cases.get(target.id),
            batch_id=batch_id,
        )
        steps.append(WorkflowEvent(action_id, taken, f"moderation_action.taken:{action_id}"))
        if action in SETS:
            steps.append(_effect(target, *SETS[action], action_id, reason))
        else:
            warned = events.UserWarned(action_id, target.type, target.id, str(target.user_id), reason)
            steps.append(WorkflowEvent(action_id, warned))
    return steps


def reverse_all(actions: Sequence[Action], reason: str, *, appeal_id: str | None = None) -> int:
    """Reverse those that still stand, and say how many. They are of one kind, on different targets of one type."""
    kind, target_type = actions[0].action, actions[0].target_type
    found = targets.find_all(target_type, [action.target_id for action in actions])
    locked = {target.id: target for target in targets.lock(found, exclusively=changes_locking(kind))}
    current = entities.lock_all((Action, action.id) for action in actions)
    standing = [action for action in current if action.status == Action.Status.ACTIVE]
    erased = erasure.erased_among(action.user_id for action in standing)
    called_for = _called_for_without(standing, SETS[kind][0]) if standing and kind in SETS else {}
    steps = []
    for action in standing:
        target, words = locked[action.target_id], None if action.user_id in erased else reason
        undone = events.ActionReversed(action.id, target.type, target.id, action.user_id, words, appeal_id)
        steps.append(WorkflowEvent(action.id, undone, f"moderation_action.reversed:{action.id}"))
        if kind in SETS:
            flag, value = SETS[kind][0], called_for.get(target.id, False)
            if getattr(target.state, flag) != value:
                steps.append(_effect(target, flag, value, action.id, words))
    step_writer.write(steps)
    return len(standing)


def lifted(decisions: Iterable[object]) -> dict[str, datetime]:
    """By id, when a restore or an unlock ended each of these hides and locks that was not itself reversed."""
    standing = [
        one
        for one in decisions
        if isinstance(one, Action) and one.action in LIFTED_BY and one.status == Action.Status.ACTIVE
    ]
    lifts = Action.objects.filter(
        target_id__in={one.target_id for one in standing}, action__in=LIFTED_BY.values(), status=Action.Status.ACTIVE
    )
    by_target = defaultdict(list)
    for lift in lifts.order_by("target_version").defer("reason"):
        by_target[lift.target_type, lift.target_id, lift.action].append(lift)
    ended: dict[str, datetime] = {}
    for one in standing:
        for lift in by_target[one.target_type, one.target_id, LIFTED_BY[one.action]]:
            if lift.target_version > one.target_version:
                ended.setdefault(one.id, lift.created_at)
    return ended


def _called_for_without(reversed_now: Sequence[Action], flag: str) -> dict[str, bool]:
    """By target, what the latest of the other standing actions sets the flag to."""
    others = Action.objects.filter(
        target_type=reversed_now[0].target_type,
        target_id__in=[action.target_id for action in reversed_now],
        action__in=[kind for kind, (its_flag, _) in SETS.items() if its_flag == flag],
        status=Action.Status.ACTIVE,
    ).exclude(id__in=[action.id for action in reversed_now])
    in_order = others.order_by("target_version", "id").values_list("target_id", "action")
    return {target_id: SETS[kind][1] for target_id, kind in in_order}


def _effect(target: Target, flag: str, value: bool, action_id: str, reason: str | None) -> WorkflowEvent:
    # On erased content a reason would make a new key. The action itself keeps the reason.
    reason = None if target.text is None else reason
    return WorkflowEvent(target.id, EFFECTS[target.type, flag, value](action_id, target.type, target.id, reason))
