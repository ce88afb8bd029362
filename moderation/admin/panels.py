"""What moderation adds to the dashboard and to entities' pages."""

from functools import partial
from typing import Any

from django.http import HttpRequest

from ledger import entities, visibility
from ledger.admin import pages
from ledger.admin.names import names_of
from ledger.formats.ids import SERVER_PREFIXES
from ledger.identity.events import USER
from moderation import events, permissions
from moderation.admin import evidence
from moderation.member_pages import contents
from moderation.models import Action, Appeal, Batch, Case, Report, Suspension
from moderation.permissions import READ_CASES
from moderation.queries import disputes, outcomes, queue, standing, statements, targets
from moderation.services import actions, appeals, bulk, rules
from moderation.services.cases import record_reading

SHOWN = 20


@pages.panel(pages.DASHBOARD_FIGURES, "moderation/panels/figures.html", permission=READ_CASES, order=10)
def figures(request: HttpRequest) -> dict[str, Any]:
    return {
        "open": queue.count(queue.undecided()),
        "waiting": queue.count(queue.waiting()),
        "timing": queue.time_to_decision(),
        "appeals": queue.count(Appeal.objects.filter(status=Appeal.Status.PENDING)),
    }


@pages.panel(USER, "moderation/panels/record.html", permission=READ_CASES, order=10)
def members_record(request: HttpRequest, member_id: str) -> dict[str, Any] | None:
    if member_id.startswith(SERVER_PREFIXES):
        return None
    return {"record": evidence.record_of(member_id), "may": evidence.permitted(request.user), "with_buttons": True}


def moderation_of(target_type: str, request: HttpRequest, target_id: str) -> dict[str, Any] | None:
    target = targets.find(target_type, target_id)
    if target.state is None or (target.is_blank_profile and not target.state.hidden):
        return None
    on_it = {"target_type": target.type, "target_id": target.id}
    changing = [
        action
        for action in actions.SETS
        if actions.applies(action, target.type) and not actions.why_needless(action, target)
    ]
    return {
        "target": target,
        "offered": [*changing, *(["warn"] if target.user_id and target.type != USER else [])]
        if evidence.permitted(request.user)["act"]
        else [],
        "cases": Case.objects.filter(**on_it).order_by("-id")[:SHOWN],
        "decisions": evidence.with_statuses(Action.objects.filter(**on_it).order_by("-id")[:SHOWN]),
    }


for _type in (name for name, content in targets.CONTENTS.items() if content.flags):
    pages.panel(_type, "moderation/panels/target.html", permission=READ_CASES, order=10)(partial(moderation_of, _type))


@pages.panel(events.ACTION, "moderation/panels/statement.html", permission=permissions.READ_STATEMENTS)
@pages.panel(events.SUSPENSION, "moderation/panels/statement.html", permission=permissions.READ_STATEMENTS)
def statement_of_reasons(request: HttpRequest, decision_id: str) -> dict[str, Any] | None:
    if (decision := statements.find(decision_id)) is None:
        return None
    names = names_of([decision.user_id, decision.decided_by], request.user)
    return {
        "statement": contents.statements_of([decision])[0],
        "outcome": standing.outcome(decision),
        "member": names[str(decision.user_id)],
        "decider": names.get(decision.decided_by or ""),
        "case_id": request.user.has_perm(READ_CASES) and decision.case_id,
    }


@pages.panel(events.BATCH, "moderation/panels/batch.html", permission="moderation.view_action")
def items_of_batch(request: HttpRequest, batch_id: str) -> dict[str, Any] | None:
    batch = entities.find(Batch, batch_id)
    decisions = [*entities.where(Suspension.in_batch, [batch_id]), *bulk.actions_of(batch_id)]
    return {"batch": batch, "decisions": evidence.with_statuses(decisions)} if batch else None


@pages.panel(events.APPEAL, "moderation/panels/appeal.html", permission=READ_CASES)
def appeal_in_context(request: Any, appeal_id: str) -> dict[str, Any] | None:
    user, appeal = request.user, entities.find(Appeal, appeal_id)
    if appeal is None:
        return None
    decision = appeals.contested(appeal.decision_id)
    case = entities.find(Case, decision.case_id) if decision.case_id else None
    # A suspension has no target of its own, but the case that led to it has.
    about: Any = case if isinstance(decision, Suspension) else decision
    names = names_of([appeal.appellant_id, appeal.decided_by, decision.decided_by], user)
    ruled = None if isinstance(decision, Report) else decision
    target = about and targets.find(about.target_type, about.target_id)
    private = bool(target and target.state and visibility.is_private(target.state))
    withheld = private and evidence.is_refresh(request)
    if private and not withheld:
        record_reading([target.state], case_id=decision.case_id, appeal_id=appeal.id)
    return {
        "appeal": appeal,
        "appellant": names[appeal.appellant_id],
        "judge": names.get(appeal.decided_by or ""),
        "decision": decision,
        "decider": names.get(decision.decided_by or ""),
        "decisions": evidence.with_statuses([ruled] if ruled else []),
        "others": evidence.with_statuses((others := appeals.decided_with(decision))[:SHOWN]),
        "more_others": len(others[SHOWN:]),
        "others_stand": any(each.stands for each in standing.of(others).values()),
        "is_outdated": appeals.is_outdated(appeal, decision),
        "undone": appeals.undone_how(decision, standing.of([ruled])[ruled.id] if ruled else None),
        "still_standing": evidence.alongside(request, ruled) if ruled else [],
        "outcome": appeal.decided_at and outcomes.of_appeal(appeal),
        "above": pages.panels_for("above a case", request, about.target_type, about.target_id) if about else [],
        "files": pages.panels_for("case target", request, about.target_type, about.target_id) if about else [],
        "rule": rules.as_cited(ruled.rule, ruled.rule_version) if ruled else None,
        "case": case,
        "private": private,
        "content": about and evidence.content(target, about, user, withheld=withheld),
        "record": evidence.record_of(appeal.appellant_id),
        "may_decide": user.has_perm(permissions.DECIDE_APPEALS),
        "is_own": not appeals.may_decide(user.id, decision),
    }


@pages.panel("deletion preview", "moderation/panels/open_cases.html", permission=permissions.NOTICE_CASES)
def open_cases_about(request: HttpRequest, resource_type: str, resource_id: str) -> dict[str, Any] | None:
    """Erasure would leave these with nothing to judge. It shows no reporter and no report's words."""
    cases, appeals = (list(found[: SHOWN + 1]) for found in disputes.resting_on(resource_type, resource_id))
    shown = {"cases": cases[:SHOWN], "appeals": appeals[:SHOWN], "more": bool(cases[SHOWN:] or appeals[SHOWN:])}
    return shown | {"may_open": request.user.has_perm(READ_CASES)} if cases or appeals else None
