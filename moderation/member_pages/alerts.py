"""What staff are mailed about, if they gave an address and may act on it."""

from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone

from ledger import access, entities
from ledger.formats.ids import operation_key
from ledger.identity.models import Staff
from ledger.integrity.verification import nightly
from ledger.notifications import deadlines
from moderation.member_pages import letters, messages
from moderation.member_pages.models import StaffAddress
from moderation.models import Case, Order
from moderation.models.cases import HEAD_STARTS
from moderation.permissions import WORK_CASES

# What came to pass longer ago than this is no longer news, as after an import or when mail is first set up.
LOOK_BACK = timedelta(days=1)

deadlines.kinds.add(
    "order",
    deadlines.Deadline(
        "An authority's order", lambda: Order.objects.filter(completed_at=None), timedelta(days=1), WORK_CASES
    ),
)


def of_urgent_case(case_id: str, urgency: Sequence[str]) -> None:
    if not (case := entities.get(Case, case_id)).resolved_at:
        _tell(WORK_CASES, letters.URGENT, messages.name_of(case), max(urgency, key=HEAD_STARTS.__getitem__))


def of_deadlines() -> None:
    now = timezone.now()
    for name, kind in deadlines.kinds.items():
        for state in kind.open().filter(due_at__range=(now - LOOK_BACK, now + kind.warning)):
            _tell(kind.permission, f"{name}_due", messages.name_of(state), str(state.due_at.timestamp()))


def of_failed_verification() -> None:
    job = nightly.latest()
    if job and not job.result.get("ok") and (job.finished_at or job.created_at) > timezone.now() - LOOK_BACK:
        _tell(access.VERIFY, letters.VERIFICATION, ("job", str(job.id)))


def _tell(permission: str, kind: str, about: tuple[str, str], detail: str = "") -> None:
    for staff in Staff.objects.filter(id__in=StaffAddress.objects.exclude(email=None).values("id")):
        if staff.has_perm(permission):
            messages.queue(staff.id, kind, about, operation_key(kind, *about, detail))
