"""What an appeal or a bulk action came to, in words for the moderator who acted."""

from django.template.defaultfilters import pluralize

from ledger import entities
from ledger.identity import merges
from moderation.models import Appeal, Batch, Report, Suspension
from moderation.queries import queue, standing
from moderation.services import actions, appeals, bulk

MEASURES_TOLD = 4


def of_appeal(appeal: Appeal) -> str:
    decision = appeals.contested(appeal.decision_id)
    if not isinstance(decision, Report):
        now = list(dict.fromkeys(map(standing.outcome, [decision, *appeals.decided_with(decision)[:MEASURES_TOLD]])))
    elif not decision.resolved_at:
        now = ["The case is open again, with all of its reports."]
    else:
        now = [
            "The case was reopened, and decided again since."
            if appeals.is_outdated(appeal, decision)
            else "The case stays closed."
        ]
    return " ".join([f"The decision is {appeal.status}.", *now])


def of_spam_removal(batch: Batch) -> str:
    said = [f"Hid {batch.applied:,} thing{pluralize(batch.applied)}.", _suspension(batch)]
    if batch.applied == bulk.MOST_SPAM:
        said.append("They may have more than one removal takes, so repeat it.")
    if left := queue.undecided().filter(user_id__in=merges.all_accounts([batch.user_id])).count():
        said.append(f"{left:,} case{pluralize(left)} about them {pluralize(left, 'is,are')} still open.")
    return " ".join(said)


def of_reversed_batch(batch: Batch) -> str:
    said = ["The bulk action is reversed."]
    if batch.action in actions.SETS:
        flag, value = actions.SETS[batch.action]
        states = entities.find_all(one.target for one in bulk.actions_of(batch.id)).values()
        if count := sum(getattr(state, flag) for state in states):
            now = (
                f"stay{pluralize(count, 's,')} {flag}, under other decisions"
                if value
                else f"{pluralize(count, 'is,are')} {flag} again"
            )
            said.append(f"{count:,} of its targets {now}.")
    return " ".join(filter(None, [*said, _suspension(batch)]))


def _suspension(batch: Batch) -> str:
    return " ".join(map(standing.outcome, entities.where(Suspension.in_batch, [batch.id])))
