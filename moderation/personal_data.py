"""Moderation's part of a member's export, and what a retention policy may erase."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from django.utils.text import capfirst
from django.utils.translation import gettext, gettext_noop

from ledger import entities, registry, retention
from ledger.log.backlog import NotSealedYet
from ledger.member_export import ERASED, Item, Withheld, keep_alive, readable, section, withheld
from ledger.proofs import commitments
from moderation import events
from moderation.content.models import noun_for
from moderation.member_pages import contents, proofs, wordings
from moderation.member_pages.models import Notice
from moderation.models import Action, Appeal, Case, Report
from moderation.models.cases import SPENT
from moderation.queries import disputes, statements
from moderation.reasons import translated

PAGE = 200


@section("reports", title=gettext_noop("Reports that you filed"), order=40, presents=["report.created"])
def reports_filed(member_id: str) -> Iterator[Item]:
    fields = ("id", "created_at", "target_type", "target_id", "reason", "details", "resolution", "resolved_at")
    # A notice has a section of its own.
    notices = Notice.objects.filter(notifier_id=member_id).values("id")
    for filed in Report.objects.filter(reporter_id=member_id).exclude(id__in=notices).order_by("id").iterator(PAGE):
        report = {name: getattr(filed, name) for name in fields}
        heading = gettext("About %(noun)s %(id)s") % {"noun": gettext(filed.target_noun), "id": filed.target_id}
        shown = readable(report, "id", "target_type", "target_id", erased=["reason"])
        yield Item(report, heading=heading, shown=shown)


@section(
    "decisions",
    title=gettext_noop("Moderation decisions about you"),
    order=41,
    presents=["moderation_action.taken", "user.warned", "user.suspended"],
    by_person=True,
)
def decisions_about(member_id: str) -> Iterator[Item]:
    before = None
    while page := statements.latest(member_id, limit=PAGE, before=before, external_id=None):
        files = _proofs_of(page)
        for decision, statement in zip(page, contents.statements_of(page), strict=True):
            shown = _in_words(decision, statement)
            if files is None:
                shown["proof"] = gettext("The proof is not ready yet. Try again in a few minutes.")
            yield Item(statement, heading=statement["summary"], shown=shown, proof=(files or {}).get(decision.id))
        before = page[-1].id


@section(
    "appeals",
    title=gettext_noop("Your appeals"),
    order=42,
    presents=["appeal.filed", "appeal.upheld", "appeal.overturned"],
)
def appeals_filed(member_id: str) -> Iterator[Item]:
    fields = ("id", "created_at", "decision_id", "statement", "status", "reason", "decided_at")
    for appeal in Appeal.objects.filter(appellant_id=member_id).order_by("id").values(*fields).iterator(PAGE):
        yield Item(
            appeal, shown=readable(appeal, "id", erased=["statement"]) | {"reason": translated(appeal["reason"])}
        )


def _proofs_of(decisions: list[statements.Restriction]) -> dict[str, bytes] | None:
    """None while the relay is down, which must not keep a member from their data."""
    provable = list(filter(None, map(proofs.of, decisions)))
    keep_alive.get()()
    try:
        return dict(zip((each.subject_id for each in provable), commitments.files(provable), strict=True))
    except NotSealedYet:
        return None


def _in_words(decision: statements.Restriction, statement: dict[str, Any]) -> dict[str, Any]:
    words = wordings.as_cited(decision)
    noun = noun_for(statement["target_kind"] or registry.noun(statement["target_type"]))
    return {
        "concerns": f"{capfirst(gettext(noun))} {statement['target_id']}",
        "reason": wordings.facts_of(decision, words) or ERASED,
        "rule": readable(statement["rule"], "id", "ground") | words._asdict(),
        **{name: statement[name] for name in ("status", "valid_from", "valid_to", "lifted_at", "automated")},
        "another_decision_keeps_it_in_force": (statement["still_restricted"] and statement["status"] != "active")
        or None,
        "how_to_appeal": statement["appeal"]["how"] if statement["appeal"]["open"] else None,
        "decision_id": statement["decision_id"],
    }


def _locks_for_another(decision: object) -> bool:
    """In 0.1.0, a lock that was decided on a reply's case was stored under the thread's starter, reason and all."""
    if not (isinstance(decision, Action) and decision.action == Action.Kind.LOCK and decision.case_id):
        return False
    case = entities.find(Case, decision.case_id)
    return case is not None and case.user_id != decision.user_id


withheld.add(
    "notes",
    Withheld(
        gettext_noop("Moderators' internal notes on cases about you"),
        gettext_noop(
            "A note may name or quote whoever reported you. Ask the community's privacy officer to have them reviewed."
        ),
        ["moderation.note_added"],
    ),
)
withheld.add(
    "locks",
    Withheld(
        gettext_noop("Why a thread of yours was locked over somebody else's reply"),
        gettext_noop("The reason is about that member, and not about you."),
        ["moderation_action.taken", "moderation_action.reversed", "thread.locked", "thread.unlocked"],
        lambda event: _locks_for_another(entities.find(Action, event.data.moderation_action_id)),
    ),
)


def spent_reports(before: datetime, after: str) -> Iterable[str]:
    return Report.objects.filter(SPENT, updated_at__lt=before, id__gt=after).order_by("id").values_list("id", flat=True)


retention.dispute_checks.register(disputes.among)
retention.policy_subjects.add(
    "report_details",
    retention.PolicySubject(
        "The details of resolved reports",
        events.REPORT,
        spent_reports,
        "The reason and the details that the reporter gave go. Who reported what, and how it was decided, stays.",
    ),
)
