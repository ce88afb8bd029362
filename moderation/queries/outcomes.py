"""What an appeal or a bulk action came to, in words for the moderator who acted."""

from django.template.defaultfilters import pluralize

from ledger import entities
from moderation.models import Action, Appeal, Batch, Report, Suspension
from moderation.queries import standing
from moderation.services import appeals, bulk


def of_appeal(appeal: Appeal) -> str:
    decision = appeals.contested(appeal.decision_id)
    if isinstance(decision, Report):
        now = ["The case stays closed." if decision.resolved_at else "The case is open again, with all of its reports."]
    else:
        now = list(map(standing.outcome, [decision, *appeals.decided_with(decision)]))
    return " ".join([f"The decision is {appeal.status}.", *now])


def of_spam_removal(batch: Batch) -> str:
    rest = " They have more than one removal takes, so repeat it." if bulk.spam_of(str(batch.user_id)) else ""
    return f"Hid {batch.applied:,} thing{pluralize(batch.applied)}. {_suspension(batch)}{rest}"


def of_reversed_batch(batch: Batch) -> str:
    said = ["The bulk action is reversed."]
    if batch.action in standing.LIFTED_BY:
        flag = "hidden" if batch.action == Action.Kind.HIDE else "locked"
        states = entities.find_all((one.target_type, one.target_id) for one in bulk.actions_of(batch.id)).values()
        if kept := sum(getattr(state, flag) for state in states):
            said.append(f"{kept:,} of its targets stay{pluralize(kept, 's,')} {flag}, under other decisions.")
    return " ".join(filter(None, [*said, _suspension(batch)]))


def _suspension(batch: Batch) -> str:
    return " ".join(map(standing.outcome, entities.where(Suspension.in_batch, [batch.id])))
