"""What people made of things: their verdicts on content, and how often they undid an automation's decisions."""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

from ledger import entities
from ledger.entities import Name
from ledger.formats import limits
from ledger.identity.events import USER
from ledger.runtime import context
from moderation.automation.models import Match
from moderation.models import Action, Case, Resolution, Suspension, verdict
from moderation.queries import standing

UNDONE = ("reversed", "lifted", "revoked")


class Figures(NamedTuple):
    decisions: int
    reversed: int

    @property
    def percent(self) -> float:
        return 100 * self.reversed / self.decisions if self.decisions else 0


def verdicts(names: Collection[Name]) -> dict[Name, bool]:
    """For those that people decided on, here or elsewhere: whether they found against it, as things stand now."""
    decisions: defaultdict[Name, list[Action | Suspension]] = defaultdict(list)
    for action in entities.where(Action.on_target, names):
        decisions[action.target_type, action.target_id].append(action)
    for suspension in entities.where(Suspension.of_member, [name[1] for name in names if name[0] == USER]):
        decisions[USER, suspension.user_id].append(suspension)
    found = {}
    for case in entities.where(Case.on_target, names):
        if said := verdict(case.resolution):
            found[case.target_type, case.target_id] = said == Resolution.UPHELD
    now = context.now()
    for name, taken in decisions.items():
        stood = standing.stood(taken, now)
        ran_out = any(isinstance(one, Suspension) and not (one.automated or one.revoked_at) for one in taken)
        if ran_out or any(not one.automated for one in stood):
            found[name] = True
        elif not stood and any(isinstance(one, Action) and one.action != Action.MUTE for one in taken):
            found[name] = False
    return found


def figures(automation_id: str) -> Figures:
    """Its decisions, and how many of those have been reversed, lifted or revoked."""
    acts = Match.objects.filter(automation_id=automation_id, outcome="acted")
    decision_ids = (each for some in acts.values_list("decision_ids", flat=True).iterator() for each in some)
    statuses = Counter[str]()
    for page in limits.in_pages(decision_ids, most=limits.BATCH_EVENTS):
        taken = [*standing.actions().filter(id__in=page), *Suspension.objects.filter(id__in=page)]
        statuses.update(now.status for now in standing.of(taken).values())
    return Figures(statuses.total(), sum(statuses[status] for status in UNDONE))
