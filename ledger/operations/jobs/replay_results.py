"""What a replay job's page shows of its result."""

from datetime import datetime
from typing import Any

from django.db.models import DateTimeField

from ledger import access, registry
from ledger.admin.links import entity_url
from ledger.errors import Invalid, NotFound
from ledger.integrity import replay
from ledger.jobs.models import Job
from ledger.jobs.services import UPGRADE


def context(job: Job, reader: access.Principal) -> dict[str, Any]:
    only_type, only_id = job.params.get("aggregate_type"), job.params.get("aggregate_id")
    return {
        "drifts": [_described(drift, reader) for drift in job.result["drift"]],
        "back_url": only_id and _tab_url(reader, only_type, only_id, may_be_gone=True),
        "count_note": replay.count_note(job.params),
        "is_upgrade": job.context.get("recorded_by") == UPGRADE,
    }


def _described(drift: dict[str, Any], reader: access.Principal) -> dict[str, Any]:
    model = registry.model_of(drift["aggregate_type"])
    times = [each.name for each in model._meta.concrete_fields if isinstance(each, DateTimeField)] if model else []
    values = {
        side: datetime.fromisoformat(drift[side])
        for side in ("stored", "expected")
        if drift["field"] in times and drift[side]
    }
    url = _tab_url(reader, drift["aggregate_type"], drift["aggregate_id"], may_be_gone=drift["field"] == replay.ROW)
    return drift | values | {"url": url}


def _tab_url(reader: access.Principal, aggregate_type: str, aggregate_id: str, *, may_be_gone: bool) -> str | None:
    """An entity's Replay tab, if the reader can open it. A stray row has none once it is removed."""
    if may_be_gone:
        try:
            replay.params_for(aggregate_type, aggregate_id)
        except (Invalid, NotFound):
            return None
    return entity_url(aggregate_type, aggregate_id, "replay") if replay.may_name(reader, aggregate_type) else None
