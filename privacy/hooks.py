"""What other apps ask of privacy: members' own requests, and the deadlines of erasures."""

from datetime import timedelta
from typing import Any

from django.http import FileResponse

from ledger.identity import data_requests, merges
from ledger.identity.data_requests import DataRequest
from ledger.identity.events import USER
from ledger.notifications import deadlines
from privacy import permissions
from privacy.deletions.deadlines import open_requests
from privacy.models import Deletion, Export
from privacy.services import deletions, exports


def _latest(model: type[Deletion | Export], member_id: str) -> Any:
    theirs = model.objects.filter(resource_type=USER, resource_id__in=merges.accounts(member_id))
    return theirs.order_by("-created_at", "-id").first()


def latest_export(member_id: str) -> DataRequest | None:
    if (export := _latest(Export, member_id)) is None:
        return None
    status: Any = "open" if export.status == Export.Status.PENDING else str(export.status_now)
    return DataRequest(export.id, status, export.created_at, export.expires_at)


def latest_erasure(member_id: str) -> DataRequest | None:
    if (deletion := _latest(Deletion, member_id)) is None:
        return None
    status: Any = "open" if deletion.is_open else deletion.status
    return DataRequest(deletion.id, status, deletion.received_at, deletion.due_at)


data_requests.kinds.add(
    data_requests.EXPORT,
    data_requests.Kind(
        lambda member_id: exports.request_export(user_id=member_id),
        latest_export,
        lambda request_id: FileResponse(
            exports.download(request_id=request_id), as_attachment=True, filename="data.zip"
        ),
    ),
)
data_requests.kinds.add(
    data_requests.ERASURE,
    data_requests.Kind(
        lambda member_id: deletions.request_deletion(resource_type=USER, resource_id=member_id), latest_erasure
    ),
)
deadlines.kinds.add(
    "erasure", deadlines.Deadline("An erasure request", open_requests, timedelta(days=7), permissions.DECIDE_DELETION)
)
