"""Turning the log into the entries that counts are made from. Adding an event twice does no harm."""

import hmac
from collections.abc import Sequence
from typing import Any

from ledger import db, entities, reading, visibility
from ledger.db import locks
from ledger.formats import times
from ledger.formats.ids import stream_of
from ledger.jobs.models import Bookmark
from ledger.reading import Event
from moderation.automation import events, subjects
from moderation.automation.past import SQL
from moderation.automation.text import Text
from moderation.events import ACTION, CASE, SUSPENSION
from moderation.member_pages import links
from moderation.models.cases import is_automation

POST, JOINED, MERGED, SCORE, POINTS, CLOSED, REOPENED = "post", "joined", "merged", "score", "points", "closed", "open"
POSTED = ["post.created", "content.item.created"]
# For a step of a decision, the entry's kind is the decision's aggregate type.
KINDS = {
    **dict.fromkeys(POSTED, POST),
    "user.registered": JOINED,
    "user.merged": MERGED,
    events.SCORED: SCORE,
    subjects.JOINED: POINTS,
    **dict.fromkeys(("moderation.case_resolved", "moderation.case_merged"), CLOSED),
    "moderation.case_reopened": REOPENED,
    **dict.fromkeys(("moderation_action.taken", "moderation_action.reversed"), ACTION),
    **dict.fromkeys(("moderation.action_taken_elsewhere", "moderation.action_attributed"), ACTION),
    **dict.fromkeys(("user.suspended", "user.suspension_revoked"), SUSPENSION),
    **dict.fromkeys(("moderation.suspended_elsewhere", "moderation.unsuspended_elsewhere"), SUSPENSION),
}
# A rehearsal adds entries in any order, and hashes texts only if it compares them. These say how far each is whole.
_COUNTED, _HASHED = "automation entries", "automation entries with digests"
# The subscriber and its job hold this alone, and hand over under it. Rehearsals share it. Otherwise one that holds a
# member's guard could wait for the subscriber's rows, while the subscriber waits to suspend that member.
LOCK = "automations' counts"


def end(*, hashed: bool = True) -> int:
    """The position up to which no entry is missing, nor with `hashed` any digest."""
    return Bookmark.objects.filter(kind=_HASHED if hashed else _COUNTED).values_list("place", flat=True).first() or 0


def note_end(position: int, *, hashed: bool = True) -> None:
    db.rows(SQL["note_end"], [[_COUNTED, _HASHED] if hashed else [_COUNTED], position])


def digests(texts: Sequence[Text]) -> list[bytes | None]:
    """Keyed, so that nobody can test a guess against the table alone. The key is one that a restore brings back."""
    key = f"same text {links.secret()}".encode()
    folded = (" ".join(text.plain.split()) for text in texts)
    return [hmac.digest(key, each.encode(), "sha256")[:16] if each else None for each in folded]


def add(given: Sequence[Event]) -> None:
    """For a caller who holds `LOCK`, goes through the log in order, and leaves out none from `end()` on."""
    if given:
        _store(given, hashed=True)
        note_end(max(event.stored.position or 0 for event in given) + 1)


def fill(start: int, stop: int, *, hashed: bool) -> int:
    """Add the entries of one page anywhere in the log, and give the position to go on from."""
    page, reached = reading.page_of(KINDS, start, stop, stop - start, texts=hashed)
    locks.share(LOCK)
    _store(page, hashed=hashed)
    return reached


def _store(given: Sequence[Event], *, hashed: bool) -> None:
    counted = [
        event
        for event in given
        if event.kind and event.stored.event_type in KINDS and not is_automation(event.stored.actor_id)
    ]
    cases: dict[Any, Any] = entities.find_all(
        (CASE, event.stored.aggregate_id) for event in counted if event.stored.aggregate_type == CASE
    )
    hashes = _digests_of([event for event in counted if KINDS[event.stored.event_type] == POST]) if hashed else {}
    rows = []
    for event in counted:
        stored, new, kind = event.stored, event.payload or {}, KINDS[event.stored.event_type]
        about: tuple[Any, ...]
        if kind == POST:
            about = (new.get("author_user_id"), stored.stream, None, None, hashes.get(stored.stream))
        elif kind in (JOINED, MERGED):
            about = (stored.aggregate_id, None, new.get("into_user_id"), None, None)
        elif kind == SCORE:
            about = (None, stream_of(new["target_type"], new["target_id"]), new["name"], float(new["value"]), None)
        elif kind in (ACTION, SUSPENSION):
            about = (new.get("user_id"), None, stored.aggregate_id, float(stored.aggregate_version), None)
        else:
            case = cases[CASE, stored.aggregate_id]
            about = (None, stream_of(case.target_type, case.target_id), case.id, float(new.get("points", 0)), None)
        rows.append((stored.position, kind, times.effective(stored.occurred_at, stored.created_at), *about))
    if rows:
        db.rows(SQL["add"], [list(column) for column in zip(*rows, strict=True)])


def _digests_of(posts: Sequence[Event]) -> dict[bytes, bytes | None]:
    """Of those that are neither private nor erased. The guards keep an erasure from passing between this and commit."""
    states = {event.stored.stream: subjects.first_state(event) for event in posts}
    if not states:
        return {}
    locks.shared({guard for state in states.values() for guard in state.guards() if guard.id})
    erased = reading.streams_with_erased_keys(states)
    private = visibility.private_among({(state.aggregate_type, state.id): state for state in states.values()})
    kept = {
        stream: subjects.text_of(state)
        for stream, state in states.items()
        if stream not in erased and (state.aggregate_type, state.id) not in private
    }
    return dict(zip(kept, digests(list(kept.values())), strict=True))
