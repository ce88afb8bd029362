"""Whether a sanction stands. Records, counts, statements, appeals and messages all ask here.

One stands until it is reversed, revoked or runs out, or until a later restore or unlock lifts it. Among our own
actions, "later" goes by the target's version. One decided elsewhere can arrive at any time, so it goes by dates.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

from django.db.models import Case as SqlCase
from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery, When
from django.utils import timezone
from django.utils.formats import date_format

from ledger import entities
from ledger.aggregates import Aggregate
from ledger.entities import Name
from ledger.identity import merges
from ledger.identity.events import USER
from ledger.runtime import context
from moderation.models import Action, Case, Suspension
from moderation.models.decisions import EXTERNAL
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
    return _with_lifts().all()


@cache
def _with_lifts() -> QuerySet[Any]:
    """Building it takes longer than running it."""
    others = Action.objects.filter(target_type=OuterRef("target_type"), target_id=OuterRef("target_id"), status=ACTIVE)
    by_date, by_version = Q(created_at__gte=OuterRef("created_at")), Q(target_version__gt=OuterRef("target_version"))
    lifts = [
        When(whose, action=kind, status=ACTIVE, then=Subquery(later.order_by("created_at").values("created_at")[:1]))
        for kind, lift in LIFTED_BY.items()
        for whose, is_later in ((EXTERNAL, by_date), (~EXTERNAL, (EXTERNAL & by_date) | (~EXTERNAL & by_version)))
        for later in [others.filter(is_later, action=lift)]
    ]
    return Action.objects.annotate(lifted_at=SqlCase(*lifts))


def in_force(taken: Iterable[Action], kind: str, at: datetime | None = None) -> list[Action]:
    """Of one target's actions, the hides or locks that stand now, or stood at a time. It agrees with `actions`."""
    active = [
        one
        for one in taken
        if (one.created_at <= at and not (one.reversed_at and one.reversed_at <= at) if at else one.status == ACTIVE)
    ]
    lifts = [one for one in active if one.action == LIFTED_BY[kind]]
    never = datetime.min.replace(tzinfo=UTC)
    by_anybody = max((one.created_at for one in lifts), default=never)
    elsewhere = max((one.created_at for one in lifts if one.external_id), default=never)
    version = max((one.target_version for one in lifts), default=0)

    def stands(one: Action) -> bool:
        if one.external_id:
            return one.created_at > by_anybody
        return one.created_at > elsewhere and one.target_version >= version

    return [one for one in active if one.action == kind and stands(one)]


def stood(decisions: Iterable[Decision], at: datetime) -> list[Decision]:
    """Of some decisions, with the restores and unlocks among them, the sanctions that stood at a time."""
    found: list[Decision] = []
    by_target = defaultdict(list)
    for one in decisions:
        if isinstance(one, Suspension):
            found += [one] if one.covers(at) else []
        elif one.action in (*LIFTED_BY, *LIFTED_BY.values()):
            by_target[one.target].append(one)
        elif one.action in Action.SANCTIONS and one.created_at <= at:
            found += [] if any(end and end <= at for end in (one.reversed_at, one.valid_to)) else [one]
    return found + [one for taken in by_target.values() for kind in LIFTED_BY for one in in_force(taken, kind, at)]


def actions_on(names: Iterable[Name]) -> defaultdict[Name, list[Action]]:
    """By target, for a rule."""
    found = defaultdict(list)
    for one in entities.where(Action.on_target, names):
        found[one.target].append(one)
    return found


def suspensions(status: str, among: QuerySet[Suspension] | None = None) -> QuerySet[Suspension]:
    """Those with a status now, as `Suspension.status_at` gives it."""
    now = context.now()
    revoked, over = Q(revoked_at__lte=now), Q(valid_to__lte=now)
    wanted = {"revoked": revoked, "expired": over & ~revoked, ACTIVE: ~over & ~revoked}[status]
    return (Suspension.objects.all() if among is None else among).filter(wanted)


def ran_out() -> Q:
    """The mutes whose time is up."""
    return Q(status=ACTIVE, valid_to__lte=context.now())


def sanctions() -> QuerySet[Any]:
    """The actions that are, or were, against a member."""
    # 0.1.0 named a thread's starter in the lock that somebody else's reply had earned.
    anothers_case = Case.objects.filter(id=OuterRef("case_id")).exclude(user_id=OuterRef("user_id"))
    against = actions().filter(action__in=Action.SANCTIONS, user_id__isnull=False)
    return against.filter(~Q(action=Action.Kind.LOCK) | ~Exists(anothers_case))


def of(decisions: Iterable[Decision]) -> dict[str, Standing]:
    """By id."""
    decisions = list(decisions)
    unasked = [one.id for one in decisions if one.action in LIFTED_BY and not hasattr(one, "lifted_at")]
    lifted = dict(actions().filter(id__in=unasked).values_list("id", "lifted_at")) if unasked else {}
    return {one.id: _standing(one, getattr(one, "lifted_at", lifted.get(one.id))) for one in decisions}


def for_a_rule(decision: Decision) -> Standing:
    """As `of`, and right even while the table of actions is empty or behind."""
    if isinstance(decision, Action):
        entities.restore_where(Action.on_target, [decision.target])
    return of([decision])[decision.id]


def counts(member_ids: Collection[str]) -> Counter[str | None]:
    """By member, how many sanctions stand."""
    people, found = merges.accounts_of(member_ids), Counter[str | None]()
    everyone = {each for accounts in people.values() for each in accounts}
    for standing in (sanctions().filter(status=ACTIVE, lifted_at=None).exclude(ran_out()), suspensions(ACTIVE)):
        found.update(dict(standing.filter(user_id__in=everyone).values_list("user_id").annotate(Count("id"))))
    return +Counter[str | None](
        {member_id: sum(found[each] for each in accounts) for member_id, accounts in people.items()}
    )


def on(target_type: str, target_id: str) -> list[Decision]:
    """The hides and locks that stand on some content. On a member, their suspensions too."""
    taken = actions_on([(target_type, target_id)])[target_type, target_id]
    hides = sorted((one for kind in LIFTED_BY for one in in_force(taken, kind)), key=lambda one: one.id)
    return [*(on_member(target_id) if target_type == USER else ()), *hides]


def on_member(member_id: str) -> list[Suspension]:
    return list(suspensions(ACTIVE).filter(user_id__in=merges.accounts(member_id)).order_by("id"))


def alongside(decision: Decision) -> list[Decision]:
    """The other decisions that keep the same restriction in force."""
    if isinstance(decision, Suspension):
        return [one for one in on_member(decision.user_id) if one.id != decision.id]
    return [one for one in on(*decision.target) if one.action == decision.action and one.id != decision.id]


def outcome(decision: Decision) -> str:
    """In a sentence, how things are now for what the decision was about."""
    if isinstance(decision, Suspension) or decision.action == Action.UNSUSPEND:
        ends = [one.valid_to for one in on_member(str(decision.user_id))]
        if not ends:
            return "The member is not suspended."
        still = "" if of([decision])[decision.id].stands else "still "
        return f"The member is {still}suspended {until(max(filter(None, ends)) if all(ends) else None)}."
    if decision.action == Action.MUTE:
        stands = of([decision])[decision.id].stands
        return f"The member is muted {until(decision.valid_to)}." if stands else "This mute no longer holds."
    if decision.action == Action.Kind.WARN:
        return f"The warning {'is on' if decision.status == ACTIVE else 'no longer counts on'} the member's record."
    target = targets.find(decision.target_type, decision.target_id)
    if target.state is None:
        return f"The ledger has not seen the {target.noun}."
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
    if decision.status == ACTIVE and decision.valid_to and decision.valid_to <= context.now():
        return Standing("expired", None)
    return Standing("lifted", lifted_at) if lifted_at else Standing(decision.status, decision.reversed_at)
