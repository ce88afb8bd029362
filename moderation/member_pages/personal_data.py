"""A notifier's export, and what a retention policy may erase."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime

from django.utils.translation import gettext_noop

from ledger import entities, retention
from ledger.member_export import Item, readable, section
from moderation import categories
from moderation.member_pages.models import Notice
from moderation.models import Report
from moderation.queries import disputes


@section("notices", title=gettext_noop("Notices that you gave"), order=39, presents=["moderation.notice_received"])
def notices_given(member_id: str) -> Iterator[Item]:
    """Without the target, which would tell a stranger whether the ledger knows an address."""
    for notice in entities.where(Notice.of_notifier, [member_id]):
        fields = {name: getattr(notice, name) for name in ("id", "created_at", "url", "name", "email", "category")}
        report = entities.get(Report, notice.id)
        fields |= {name: getattr(report, name) for name in ("details", "resolution", "resolved_at")}
        label = str(categories.CATEGORIES.get(notice.category, notice.category))
        yield Item(fields, shown=readable(fields, "id") | {"category": label})


def decided_notices(before: datetime, after: str) -> Iterable[str]:
    decided = Report.objects.filter(resolved_at__lt=before).values("id")
    kept = Notice.objects.filter(id__in=decided, url__isnull=False, id__gt=after)
    return kept.order_by("id").values_list("id", flat=True)


@retention.dispute_checks.register
def disputed_notices(names: Collection[retention.Name]) -> set[retention.Name]:
    """As their reports are. The address is needed to tell the notifier how the dispute ends."""
    reports = [(Report.aggregate_type, id_) for kind, id_ in names if kind == Notice.aggregate_type]
    return {(Notice.aggregate_type, id_) for _, id_ in disputes.among(reports)} if reports else set()


retention.policy_subjects.add(
    "notifier_details",
    retention.PolicySubject(
        "Who gave the notices that are decided",
        Notice.aggregate_type,
        decided_notices,
        "The notifier's name and e-mail address go, and the web address that they gave. Their page stays. "
        "Their explanation goes with the details of resolved reports.",
    ),
)
