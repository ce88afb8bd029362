"""Reporters who are not treated like the rest: muted ones, and trusted flaggers."""

from collections.abc import Sequence
from datetime import datetime

from ledger import entities, erasure
from ledger.errors import Invalid, InvalidTransition
from ledger.formats.ids import checked_member_id, new_id, required
from ledger.identity import merges
from ledger.identity.events import USER
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.runtime import context
from moderation import categories as eu
from moderation import events
from moderation.models import Action, Reporter, TrustedFlagger
from moderation.queries import targets
from moderation.services import actions, rules


def mutes_of(accounts: list[str]) -> list[Reporter]:
    found = entities.find_all((events.REPORTER, each) for each in accounts).values()
    return [reporter for reporter in found if isinstance(reporter, Reporter) and reporter.is_muted]


@unit_of_work
def mute(*, user_id: str, reason: str, rule: str | None = None, valid_to: datetime | None = None) -> Reporter:
    """It is a decision like any other, so the member gets a statement of reasons, and can appeal."""
    accounts, why = merges.accounts(checked_member_id(user_id, "user_id")), rules.grounds(reason, rule)
    if valid_to and valid_to <= context.now():
        raise Invalid("Must be in the future.", field="valid_to")
    (member,) = targets.lock([(USER, accounts[0])])
    if mutes_of(accounts):
        raise InvalidTransition("The reporter is already muted.")
    action_id, words = new_id(), erasure.unless_erased(member.id, why.reason)
    taken = events.ActionTaken(
        action_id,
        Action.MUTE,
        *member.name,
        member.version,
        member.id,
        valid_to=valid_to,
        reason=words,
        **why.fields(),
    )
    muted = events.ReporterMuted(member.id, words, valid_to, action_id)
    return record_steps(WorkflowEvent(member.id, muted), WorkflowEvent(action_id, taken))


@unit_of_work
def unmute(*, user_id: str) -> Reporter:
    accounts = merges.accounts(user_id)
    targets.lock([(USER, each) for each in accounts])
    if not (mutes := mutes_of(accounts)):
        raise InvalidTransition("The reporter is not muted.")
    for reporter in mutes:
        if reporter.moderation_action_id:
            actions.reverse_all([entities.get(Action, reporter.moderation_action_id)], None)
        else:
            record_steps(WorkflowEvent(reporter.id, events.ReporterUnmuted(reporter.id)))
    return entities.get(Reporter, mutes[0].id)


def is_trusted(accounts: list[str], category: str | None) -> bool:
    """Whether they are a trusted flagger in this field. A report that names no category may well be in it."""
    theirs = entities.where(TrustedFlagger.of_member, accounts)
    return any(not (flagger.categories and category) or category in flagger.categories for flagger in theirs)


@unit_of_work
def trust(*, user_id: str, name: str, categories: Sequence[str] | None = None) -> TrustedFlagger:
    accounts = merges.accounts(checked_member_id(user_id, "user_id"))
    fields = sorted({eu.checked(each, "categories") for each in categories or ()})
    targets.lock([(USER, accounts[0])])
    if entities.where(TrustedFlagger.of_member, accounts):
        raise InvalidTransition("The member is a trusted flagger already. To change their fields, revoke that first.")
    if mutes_of(accounts):
        raise InvalidTransition("The member is muted as a reporter. Unmute them first.")
    return record_steps(WorkflowEvent(new_id(), events.FlaggerTrusted(accounts[0], required(name, "name"), fields)))


@unit_of_work
def revoke_trust(*, flagger_id: str) -> TrustedFlagger:
    if entities.lock(TrustedFlagger, flagger_id).revoked_at:
        raise InvalidTransition("It was already revoked.")
    return record_steps(WorkflowEvent(flagger_id, events.FlaggerRevoked()))
