"""The daily cap, the cut-out, and telling moderators of either."""

from datetime import UTC, datetime
from typing import Literal

from ledger import db, entities
from ledger.db import locks
from ledger.errors import Invalid
from ledger.formats.ids import stream_of
from ledger.identity import accounts
from ledger.notifications import services as notifications
from ledger.recorder import WorkflowEvent, record_steps
from ledger.runtime import context
from moderation.automation import entries, events, language, permissions
from moderation.automation.models import Automation, Match
from moderation.automation.subjects import Subject

SQL = db.queries(__file__, "brakes")
# The share is of this many posts, so that a quiet hour's few cannot trip it.
WINDOW = 100
BRAKED = notifications.kind("automation_braked", says="stopped itself, and acts no more until it is started again")
CAPPED = notifications.kind("automation_capped", says="reached its daily cap, and acts again at midnight (UTC)")


def hold(automation_id: str) -> None:
    """Its acts and its changes take turns. Locking the aggregate would load all of its lists for each act."""
    locks.serialize(f"automation {automation_id}")


def acts_today(automation: Automation) -> int:
    midnight = datetime.combine(context.now().astimezone(UTC), datetime.min.time(), UTC)
    return Match.objects.filter(automation_id=automation.id, outcome="acted", created_at__gte=midnight).count()


def free_slot(automation: Automation) -> str | None:
    """Its next place under today's cap. With none left, moderators are told, once a day."""
    day = context.now().astimezone(UTC).date().isoformat()
    # The table may be behind, so it only says where to start asking the ledger.
    for number in range(acts_today(automation) + 1, automation.daily_cap + 1):
        if not entities.where(Match.in_slot, [(automation.id, f"{day}/{number}")]):
            return f"{day}/{number}"
    _tell(automation, CAPPED, f"cap {automation.id} {day}")
    return None


def stop_if_unsafe(automation: Automation, subject: Subject) -> bool:
    """Brake it rather than let it act on this, if need be. The caller holds it."""
    cause: Literal["share", "rule"] | None = "share" if _share(automation, subject) > automation.brake_percent else None
    try:
        language.check_rules(automation.then or [])
    except Invalid:
        cause = "rule"
    if cause:
        braked = record_steps(WorkflowEvent(automation.id, events.AutomationBraked(cause)))
        _tell(automation, BRAKED, f"brake {automation.id} {braked.version}")
    return bool(cause)


def _share(automation: Automation, subject: Subject) -> int:
    """Of the latest hundred posts, how many it has matched since it was started, with this one."""
    rows = db.rows(SQL["latest_posts"], {"types": entries.POSTED, "position": subject.position, "limit": WINDOW})
    latest = {bytes(stream): position for stream, position in rows}
    matches = Match.objects.filter(
        automation_id=automation.id,
        position__gte=min(latest.values(), default=subject.position),
        created_at__gte=automation.since or automation.created_at,
    )
    names = {subject.name, *matches.values_list("target_type", "target_id").distinct()}
    return len({stream_of(*name) for name in names} & latest.keys())


def _tell(automation: Automation, kind: notifications.Kind, occasion: str) -> None:
    notifications.notify(
        recipient_ids=[staff.id for staff in accounts.everyone() if staff.has_perm(permissions.KEEP)],
        kind=kind,
        occasion=occasion,
        target_type=events.AUTOMATION,
        target_id=automation.id,
    )
