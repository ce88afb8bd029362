"""Whether a sanction stands. Records, counts, statements, appeals and messages all ask here.

One stands until it is reversed, revoked or runs out, or until a later restore or unlock lifts it.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Case as SqlCase
from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery, When
from django.utils import timezone
from django.utils.formats import date_format

from ledger import entities
from ledger.aggregates import Aggregate
from ledger.identity import merges
from ledger.identity.events import USER
from ledger.runtime import context
from moderation.models import Action, Case, Suspension
from moderation.queries import targets

Decision = Action | Suspension
ACTIVE = "active"
LIFTED_BY = {"hide": "restore", "lock": "unlock"}


class Standing(NamedTuple):
    # Active, lifted, reversed, expired or revoked.
    status: str
    # When somebody ended it. None for one that ran out.
    ended_at: datetime | None

    @property
    def stands(self) -> bool:
        return self.status == ACTIVE


def actions() -> QuerySet[Any]:
    """Actions, each with its `lifted_at`."""
    later = Action.objects.filter(
        target_type=OuterRef("target_type"),
        target_id=OuterRef("target_id"),
        target_version__gt=OuterRef("target_version"),
        status=ACTIVE,
    ).order_by("target_version")
    lifts = [
        When(action=kind, status=ACTIVE, then=Subquery(later.filter(action=lift).values("created_at")[:1]))
        for kind, lift in LIFTED_BY.items()
    ]
    return Action.objects.annotate(lifted_at=SqlCase(*lifts))


def suspensions(status: str, among: QuerySet[Suspension] | None = None) -> QuerySet[Suspension]:
    """Those with a status now, as `Suspension.status_at` gives it."""
    now = context.now()
    revoked, over = Q(revoked_at__lte=now), Q(valid_to__lte=now)
    wanted = {"revoked": revoked, "expired": over & ~revoked, ACTIVE: ~over & ~revoked}[status]
    return (Suspension.objects.all() if among is None else among).filter(wanted)


def sanctions() -> QuerySet[Any]:
    """The actions that are, or were, against a member."""
    # 0.1.0 named a thread's starter in the lock that somebody else's reply had earned.
    anothers_case = Case.objects.filter(id=OuterRef("case_id")).exclude(user_id=OuterRef("user_id"))
    against = actions().filter(action__in=Action.SANCTIONS, user_id__isnull=False)
    return against.filter(~Q(action=Action.Kind.LOCK) | ~Exists(anothers_case))


def of(decisions: Iterable[Decision]) -> dict[str, Standing]:
    """By id."""
    decisions = list(decisions)
    unasked = [
        one.id
        for one in decisions
        if isinstance(one, Action) and one.action in LIFTED_BY and not hasattr(one, "lifted_at")
    ]
    lifted = dict(actions().filter(id__in=unasked).values_list("id", "lifted_at"))
    return {one.id: _standing(one, getattr(one, "lifted_at", lifted.get(one.id))) for one in decisions}


def for_a_rule(decision: Decision) -> Standing:
    """As `of`, and right even while the table of actions is empty or behind."""
    if isinstance(decision, Action):
        entities.restore_where(Action.on_target, [(decision.target_type, decision.target_id)])
    return of([decision])[decision.id]


def counts(member_ids: Collection[str]) -> Counter[str | None]:
    """By member, how many sanctions stand."""
    people, found = merges.accounts_of(member_ids), Counter[str | None]()
    everyone = {each for accounts in people.values() for each in accounts}
    for standing in (sanctions().filter(status=ACTIVE, lifted_at=None), suspensions(ACTIVE)):
        found.update(dict(standing.filter(user_id__in=everyone).values_list("user_id").annotate(Count("id"))))
    return +Counter({member_id: sum(found[each] for each in accounts) for member_id, accounts in people.items()})


def on(target_type: str, target_id: str) -> list[Decision]:
    """The hides and locks that stand on some content. On a member, their suspensions too."""
    standing = actions().filter(action__in=LIFTED_BY, status=ACTIVE, lifted_at=None)
    hides = standing.filter(target_type=target_type, target_id=target_id).order_by("id")
    return [*(on_member(target_id) if target_type == USER else ()), *hides]


def on_member(member_id: str) -> list[Suspension]:
    return list(suspensions(ACTIVE).filter(user_id__in=merges.accounts(member_id)).order_by("id"))


def alongside(decision: Decision) -> list[Decision]:
    """The other decisions that keep the same restriction in force."""
    if isinstance(decision, Suspension):
        return [one for one in on_member(decision.user_id) if one.id != decision.id]
    standing: list[Any] = on(decision.target_type, decision.target_id)
    return [one for one in standing if getattr(one, "action", None) == decision.action and one.id != decision.id]


def outcome(decision: Decision) -> str:
    """In a sentence, how things are now for what the decision was about."""
    if isinstance(decision, Suspension):
        ends = [one.valid_to for one in on_member(decision.user_id)]
        if not ends:
            return "The member is not suspended."
        still = "" if of([decision])[decision.id].stands else "still "
        return f"The member is {still}suspended {until(max(filter(None, ends)) if all(ends) else None)}."
    if decision.action == Action.Kind.WARN:
        return f"The warning {'is on' if decision.status == ACTIVE else 'no longer counts on'} the member's record."
    target = targets.find(decision.target_type, decision.target_id)
    flag = "hidden" if decision.action in ("hide", "restore") else "locked"
    if not getattr(target.state, flag):
        return f"The {target.object_noun} is not {flag}.{after_showing(target.state) if flag == 'hidden' else ''}"
    if decision.action in LIFTED_BY and not of([decision])[decision.id].stands:
        return f"The {target.object_noun} stays {flag}, because another decision still calls for it."
    return f"The {target.object_noun} is {flag}."


def after_showing(state: Aggregate) -> str:
    """What to add to the news that some content is not hidden: what else keeps it out of sight, and any caution."""
    causes = [f"it {withheld}"] if (withheld := state.withheld_because()) else []
    for each in (state, *entities.ancestors(state)):
        whose = "it" if each is state else f"its {each.noun}"
        causes += [f"{whose} is {flag}" for flag in ("hidden", "deleted") if getattr(each, flag, False)]
    unseen = f"Members still cannot see it, because {' and '.join(causes)}." if causes else None
    return "".join(f" {sentence}" for sentence in (unseen, state.caution()) if sentence)


def until(end: datetime | None) -> str:
    return f"until {date_format(timezone.localtime(end), 'j M Y')}" if end else "indefinitely"


def _standing(decision: Decision, lifted_at: datetime | None) -> Standing:
    if isinstance(decision, Suspension):
        return Standing(decision.status_at(context.now()), decision.revoked_at)
    return Standing("lifted", lifted_at) if lifted_at else Standing(decision.status, decision.reversed_at)
