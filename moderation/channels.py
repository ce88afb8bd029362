"""`moderation`: the queue may have changed."""

from collections.abc import Collection, Iterator, Sequence

from ledger import access, registry
from ledger.formats.envelope import StoredEvent
from ledger.live import frames
from ledger.payloads import Moderated

FOLLOW = access.permission(
    "moderation.follow_queue", "Follow the moderation queue live", roles=[access.MODERATOR], reads_only=True
)
_WATCHED = ("report.", "appeal.", "moderation.", "moderation_action.", "user.warned", "user.suspen")


def watches(kind: registry.EventType) -> bool:
    return kind.name.startswith(_WATCHED) or issubclass(kind.payload, Moderated)


def describe(events: Sequence[StoredEvent], followed: Collection[str]) -> Iterator[tuple[StoredEvent, str, frames.Ids]]:
    for event in events:
        yield event, "", {name: getattr(event, name) for name in ("event_type", "aggregate_type", "aggregate_id")}


frames.register(
    frames.Family(
        "moderation",
        "moderation.queue.invalidate",
        watches=watches,
        allows=lambda principal, subject: principal.has_perm(FOLLOW),
        describe=describe,
        subjects=False,
    )
)
