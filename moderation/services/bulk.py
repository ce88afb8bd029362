"""One action on many targets."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from ledger import entities, registry
from ledger.entities import Name
from ledger.errors import Invalid, InvalidTransition, TooLarge, VersionConflict
from ledger.formats import limits
from ledger.formats.ids import checked_member_id, new_id, required
from ledger.identity import merges
from ledger.identity.events import USER
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.runtime import context
from moderation import events
from moderation.models import Action, Batch, Case, Resolution, Suspension
from moderation.queries import queue, targets
from moderation.queries.targets import Target
from moderation.services import actions, cases, reversals, rules, suspensions

MOST_TARGETS = limits.BATCH_EVENTS
MOST_SPAM = 5000


class Preview(NamedTuple):
    affected: list[Target]
    # Why each of the others would be passed over, by its id.
    skipped: dict[str, str]


def preview(
    *, action: str, target_type: str, target_ids: Sequence[str] = (), author_user_id: str | None = None
) -> Preview:
    """What a bulk action would do to the listed targets, or to one author's content."""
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
    _require_count(expected_count, affected)
    if not affected:
        raise InvalidTransition(f"There is nothing to {action}. A preview says why.")
    applied = WorkflowEvent(new_id(), events.BatchApplied(action, target_type, len(affected), skipped))
    open_cases = queue.open_on(target.name for target in affected)
    steps = actions.taking(
        [(action, target) for target in affected], why, cases=open_cases, batch_id=applied.aggregate_id
    )
    return _record(
        applied, steps, open_cases.values() if close_cases and action == Action.Kind.HIDE else (), context.now()
    )


def spam_of(user_id: str) -> list[Name]:
    """A member's newest content that can be hidden. What is hidden already is left out, unless it has an open case."""
    found, accounts = [], merges.accounts(user_id)
    for target_type in targets.CONTENTS:
        if actions.applies("hide", target_type):
            reported = queue.undecided().filter(user_id__in=accounts, target_type=target_type).values("target_id")
            newest = _made_by(target_type, accounts).filter(Q(hidden=False) | Q(id__in=reported))[:MOST_SPAM]
            found += [(created_at, target_type, each) for created_at, each in newest.values_list("created_at", "id")]
    return [(target_type, target_id) for _, target_type, target_id in sorted(found, reverse=True)[:MOST_SPAM]]


@unit_of_work
def remove_spam(
    *,
    user_id: str,
    reason: str,
    rule: str | None = None,
    valid_to: datetime | None = None,
    automated: bool = False,
    expected_count: int | None = None,
    close_cases: bool = False,
) -> Batch:
    """Hide all of a member's content and suspend them, as one bulk action."""
    why = rules.grounds(reason, rule, automated)
    # Holding the member alone keeps their next post from slipping in behind the list.
    (member,) = targets.lock([(USER, checked_member_id(user_id, "user_id"))], exclusively=True)
    affected = targets.lock(spam_of(member.id))
    _require_count(expected_count, affected)
    batch_id, moment = new_id(), context.now()
    open_cases = queue.open_on(target.name for target in (member, *affected))
    steps = actions.taking([("hide", target) for target in affected], why, cases=open_cases, batch_id=batch_id)
    steps.append(
        suspensions.suspending(member.id, why, moment, valid_to, case=open_cases.get(member.name), batch_id=batch_id)
    )
    applied = WorkflowEvent(batch_id, events.BatchApplied("hide", USER, len(affected), {}, member.id))
    return _record(applied, steps, open_cases.values() if close_cases else (), moment)


@unit_of_work
def reverse(*, batch_id: str, reason: str) -> Batch:
    """Undo those of its decisions that are not undone yet, and reopen the cases that they closed."""
    reason, batch = required(reason), entities.get(Batch, batch_id)
    if batch.user_id:
        targets.lock([(USER, batch.user_id)], exclusively=True)
    if taken := actions_of(batch_id):
        actions.reverse_all(taken, reason)
    in_batch = entities.where(Suspension.in_batch, [batch_id])
    reversals.undo(in_batch, reason)
    closed = entities.find_all((events.CASE, one.case_id) for one in (*taken, *in_batch) if one.case_id).values()
    cases.reopen([case.id for case in closed if isinstance(case, Case) and case.resolved_at == batch.created_at])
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


def _require_count(expected: int | None, affected: Sequence[Target]) -> None:
    if expected not in (None, len(affected)):
        raise VersionConflict(
            f"The count has changed from {expected} to {len(affected)} since the preview.", field="expected_count"
        )


def _record(applied: WorkflowEvent, steps: list[WorkflowEvent], answered: Iterable[Case], moment: datetime) -> Batch:
    free = list(filter(_is_free, entities.lock_all((Case, case.id) for case in answered)))
    return record_steps(applied, *steps, *cases.closing(free, Resolution.UPHELD.value, steps, moment), at=moment)


def _made_by(target_type: str, accounts: list[str]) -> QuerySet[Any]:
    """The newest first."""
    theirs = registry.models()[target_type].objects.filter(**{f"{targets.CONTENTS[target_type].author}__in": accounts})
    return theirs.filter(Q(display_name__gt="") | Q(bio__gt="") if target_type == USER else Q()).order_by("-created_at")


def _selected(action: str, target_type: str, target_ids: Sequence[str], author_user_id: str | None) -> list[Target]:
    actions.check_applies(action, target_type)
    if bool(target_ids) == bool(author_user_id):
        raise Invalid("Give either a list of ids or an author.", field="target_ids")
    if len(target_ids) > MOST_TARGETS:
        raise TooLarge(f"A bulk action takes at most {MOST_TARGETS:,} targets.", field="target_ids")
    if author_user_id:
        if action not in actions.SETS:
            raise Invalid("Selects only content to hide, restore, lock or unlock.", field="author_user_id")
        # Only what would change, so that repeating the action works through a prolific author.
        flag, value = actions.SETS[action]
        theirs = _made_by(target_type, merges.accounts(author_user_id)).filter(**{flag: not value})
        target_ids = list(theirs.values_list("id", flat=True)[:MOST_TARGETS])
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
    return actions.why_needless(action, target)
