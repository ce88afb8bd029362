"""One action on many targets."""

from collections.abc import Sequence
from typing import NamedTuple

from ledger import entities, registry
from ledger.errors import Invalid, InvalidTransition, TooLarge, VersionConflict
from ledger.formats import limits
from ledger.formats.ids import new_id, required
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.runtime import context
from moderation import events
from moderation.models import Action, Batch, Case, Report, Resolution
from moderation.queries import queue, targets
from moderation.queries.targets import Target
from moderation.services import actions, cases, reports, rules

MOST_TARGETS = limits.BATCH_EVENTS


class Preview(NamedTuple):
    affected: list[Target]
    # Why each of the others would be passed over, by its id.
    skipped: dict[str, str]


def preview(
    *, action: str, target_type: str, target_ids: Sequence[str] = (), author_user_id: str | None = None
) -> Preview:
    """What a bulk action would do to the listed targets, or to one author's posts or threads."""
    return _sorted_out(action, _selected(action, target_type, target_ids, author_user_id))


@unit_of_work
def apply(
    *,
    action: str,
    target_type: str,
    reason: str,
    target_ids: Sequence[str] = (),
    author_user_id: str | None = None,
    rule: str | None = None,
    automated: bool = False,
    expected_count: int | None = None,
    close_cases: bool = False,
) -> Batch:
    """Take one action on many targets. Pass `close_cases` only if the caller may work cases."""
    why = rules.grounds(reason, rule, automated)
    selected = _selected(action, target_type, target_ids, author_user_id)
    known = [target.name for target in selected if targets.exists(target)]
    locked = {target.id: target for target in targets.lock(known, exclusively=actions.changes_locking(action))}
    affected, skipped = _sorted_out(action, [locked.get(target.id, target) for target in selected])
    if expected_count not in (None, len(affected)):
        raise VersionConflict(
            f"The count has changed from {expected_count} to {len(affected)} since the preview.", field="expected_count"
        )
    if not affected:
        raise InvalidTransition(f"There is nothing to {action}. A preview says why.")
    batch_id, open_cases = new_id(), queue.open_on(target.name for target in affected)
    applied = WorkflowEvent(batch_id, events.BatchApplied(action, target_type, len(affected), skipped))
    steps = actions.taking([(action, target) for target in affected], why, cases=open_cases, batch_id=batch_id)
    moment = context.now()
    if close_cases and (answered := cases_answered(action, affected)):
        taken = {step.payload.case_id: step for step in steps if isinstance(step.payload, events.Decided)}
        for case in filter(_is_free, entities.lock_all((Case, case.id) for case in answered)):
            steps += cases.closing(case, Resolution.UPHELD.value, [taken[case.id]], moment)
    return record_steps(applied, *steps, at=moment)


@unit_of_work
def reverse(*, batch_id: str, reason: str) -> Batch:
    """Reverse those of its actions that still stand, and put the reports that they closed back in the queue."""
    reason = required(reason)
    entities.get(Batch, batch_id)
    if taken := actions_of(batch_id):
        actions.reverse_all(taken, reason)
        _reopen_reports_closed_by([action for action in taken if action.status == Action.Status.ACTIVE])
    if entities.lock(Batch, batch_id).status == Action.Status.REVERSED:
        raise InvalidTransition("The bulk action was already reversed.")
    return record_steps(WorkflowEvent(batch_id, events.BatchReversed()))


def cases_answered(action: str, affected: Sequence[Target]) -> list[Case]:
    """The cases that hiding these targets closes. One that is escalated or a colleague's is left to them."""
    hidden = affected if action == Action.Kind.HIDE else ()
    return list(filter(_is_free, queue.open_on(target.name for target in hidden).values()))


def actions_of(batch_id: str) -> list[Action]:
    return entities.where(Action.in_batch, [batch_id])


def _is_free(case: Case) -> bool:
    return not case.escalated and case.assigned_moderator_user_id in (None, context.actor())


def _reopen_reports_closed_by(taken: Sequence[Action]) -> None:
    taken_at = {action.case_id: action.created_at for action in taken if action.case_id}
    for report in entities.where(Report.in_case, taken_at):
        if report.resolved_at == taken_at[str(report.case_id)]:
            reports.reopen(report)


def _selected(action: str, target_type: str, target_ids: Sequence[str], author_user_id: str | None) -> list[Target]:
    actions.check_applies(action, target_type)
    if bool(target_ids) == bool(author_user_id):
        raise Invalid("Give either a list of ids or an author.", field="target_ids")
    if len(target_ids) > MOST_TARGETS:
        raise TooLarge(f"A bulk action takes at most {MOST_TARGETS:,} targets.", field="target_ids")
    if author_user_id:
        if action not in actions.SETS:
            raise Invalid("Selects only content to hide, restore, lock or unlock.", field="author_user_id")
        flag, value = actions.SETS[action]
        # Only what would change, so that repeating the action works through a prolific author.
        wanted = {targets.CONTENTS[target_type].author: author_user_id, flag: not value}
        theirs = registry.models()[target_type].objects.filter(**wanted)
        target_ids = list(theirs.order_by("-created_at").values_list("id", flat=True)[:MOST_TARGETS])
    return targets.find_all(target_type, target_ids)


def _sorted_out(action: str, selected: Sequence[Target]) -> Preview:
    outcome = Preview([], {})
    for target in selected:
        if why_not := _why_not(action, target):
            outcome.skipped[target.id] = why_not
        else:
            outcome.affected.append(target)
    return outcome


def _why_not(action: str, target: Target) -> str | None:
    if not targets.exists(target):
        return f"There is no such {target.noun}."
    if refusal := actions.obstacle(action, target):
        return refusal.message
    flag, value = actions.SETS.get(action, ("", False))
    return f"The {target.noun} is already {flag}." if value and getattr(target.state, flag) else None
