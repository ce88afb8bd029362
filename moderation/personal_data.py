"""Moderation's part of a member's export, and what a retention policy may erase."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from ledger import retention
from ledger.member_export import Item, section
from moderation import events
from moderation.models import Appeal, Report
from moderation.models.cases import SPENT
from moderation.queries import disputes, statements

PAGE = 200


@section("reports", title="Reports that you filed", order=40)
def reports_filed(member_id: str) -> Iterator[Item]:
    fields = ("id", "created_at", "target_type", "target_id", "reason", "details", "resolution", "resolved_at")
    return map(Item, Report.objects.filter(reporter_id=member_id).order_by("id").values(*fields).iterator(PAGE))


@section("decisions", title="Moderation decisions about you", order=41)
def decisions_about(member_id: str) -> Iterator[Item]:
    before = None
    while page := statements.latest(member_id, limit=PAGE, before=before):
        yield from map(Item, statements.of(page))
        before = page[-1].id


@section("appeals", title="Your appeals", order=42)
def appeals_filed(member_id: str) -> Iterator[Item]:
    fields = ("id", "created_at", "decision_id", "statement", "status", "reason", "decided_at")
    return map(Item, Appeal.objects.filter(appellant_id=member_id).order_by("id").values(*fields).iterator(PAGE))


def spent_reports(before: datetime, after: str) -> Iterable[str]:
    return Report.objects.filter(SPENT, updated_at__lt=before, id__gt=after).order_by("id").values_list("id", flat=True)


retention.dispute_checks.register(disputes.among)
retention.policy_subjects.add(
    "report_details", retention.PolicySubject("The details of resolved reports", events.REPORT, spent_reports)
)
