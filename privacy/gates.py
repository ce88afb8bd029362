from collections.abc import Iterator, Sequence
from datetime import datetime

from ledger import entities, gates, registry
from ledger.formats.ids import MAIN, stream_of
from ledger.models import DataKey
from ledger.recorder.drafts import Draft
from privacy.events import ERASED_CONTENT
from privacy.models import Deletion, Hold
from privacy.scope.resources import Resource


def _signs_of_erasure(draft: Draft) -> list[bytes]:
    if not draft.brings_text or (draft.fork_id == MAIN and draft.kind and draft.kind.first):
        return []
    resource = Resource(draft.aggregate_type, draft.aggregate_id)
    return [stream_of(ERASED_CONTENT, resource.erased_mark), *([] if draft.fork_id == MAIN else [stream_of(*resource)])]


@gates.gate("erased_content", order=11, personal=True, only_if=_signs_of_erasure)
def deny_edits_of_erased_content(drafts: Sequence[Draft]) -> Iterator[tuple[Draft, str]]:
    """An edit carries the whole text, so a late one would bring back what a request erased."""
    marks = [Resource(draft.aggregate_type, draft.aggregate_id).erased_mark for draft in drafts]
    closed = entities.existing(ERASED_CONTENT, marks)
    for draft, mark in zip(drafts, marks, strict=True):
        if mark in closed:
            yield draft, f"The {draft.state.noun} was erased on request, and takes no new text."
        elif draft.fork_id != MAIN and Resource(draft.aggregate_type, draft.aggregate_id).is_erased():
            yield draft, f"The {draft.aggregate_type} was erased on main, so a fork takes no new text for it."


@gates.gate("erased_on_main", order=11, personal=True, on_main=False)
def deny_new_keys_for_erased_data_in_forks(drafts: Sequence[Draft]) -> Iterator[tuple[Draft, str]]:
    """Forks share main's keys. Main would still look erased, so no policy would ever destroy a fork's new key."""
    forked = {draft.index: stream_of(draft.aggregate_type, draft.aggregate_id) for draft in drafts}
    # In this order, the live key of a pair comes last.
    keys = DataKey.objects.filter(stream__in=forked.values()).order_by("erased_at")
    erased_at = {(bytes(stream), owner): at for stream, owner, at in keys.values_list("stream", "owner", "erased_at")}
    for draft in drafts:
        if any(erased_at.get((forked[draft.index], owner)) for owner in (draft.owners or {}).values()):
            yield draft, f"This data of the {draft.aggregate_type} was erased on main, so a fork takes no more of it."


@gates.gate("staff_being_erased", order=12, event_types=["identity.staff_reactivated"])
def deny_return_of_staff_being_erased(drafts: Sequence[Draft]) -> Iterator[tuple[Draft, str]]:
    """Otherwise a request could go on to erase an active account, even the last owner's."""
    for draft in drafts:
        if entities.where(Deletion.open_on, [("staff", draft.aggregate_id)]):
            yield draft, "A request to erase the account is open."


def _status_of_hold(hold_id: str, moment: datetime) -> str:
    hold = entities.get(Hold, hold_id)
    if hold.released_at and moment < hold.released_at:
        hold.released_at = None
    hold.expiry_recorded = False
    return hold.status_at(moment)


registry.aggregate_types[Hold.aggregate_type].computed["status"] = _status_of_hold
