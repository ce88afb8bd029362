"""External decisions in a member's export and erasure."""

from collections.abc import Iterable, Iterator

from django.utils.text import capfirst
from django.utils.translation import gettext, gettext_noop
from msgspec.structs import asdict

from ledger import entities, erasure, registry, retention
from ledger.formats import limits
from ledger.formats.ids import stream_of
from ledger.keys.vault import AGGREGATES_OWN
from ledger.member_export import Item, Withheld, readable, section, withheld
from ledger.models import DataKey
from moderation.external.decisions import ExternalDecision
from moderation.models import Action, Suspension
from moderation.models.decisions import EXTERNAL
from moderation.queries import standing

PAGE = 200
WITH_TEXT = ["moderation.action_taken_elsewhere", "moderation.suspended_elsewhere", "moderation.action_attributed"]


@section(
    "external_decisions",
    title=gettext_noop("Decisions about you that were taken elsewhere"),
    order=41,
    presents=WITH_TEXT,
)
def decisions_about(member_id: str) -> Iterator[Item]:
    for rows in (standing.actions(), Suspension.objects.all()):
        for state in rows.filter(EXTERNAL, user_id=member_id).order_by("id").iterator(PAGE):
            one = ExternalDecision.of(state)
            fields = asdict(one) | {"id": state.id, "status": standing.of([state])[state.id].status}
            del fields["decided_by"]
            heading = f"{capfirst(gettext(one.action))}: {gettext(registry.noun(one.target_type))} {one.target_id}"
            shown = readable(fields, "id", "action", "target_type", "target_id", "user_id")
            yield Item(fields, heading=heading, shown=shown)


withheld.add(
    "external_deciders",
    Withheld(
        gettext_noop("Who took the decisions that were taken elsewhere"),
        gettext_noop("It is their data. The decisions and their reasons are given."),
        WITH_TEXT,
        lambda event: event.data.external_decided_by is not None,
    ),
)


@retention.member_steps.register
def erase_members_first_copies(member_id: str) -> None:
    erase_first_copies(one.id for one in entities.where(Action.external_on_content, [member_id]))


def erase_first_copies(action_ids: Iterable[str]) -> None:
    """Text that came before its member was known was nobody's then, so it is also under the action's own key."""
    for streams in limits.in_pages((stream_of(Action.aggregate_type, each) for each in action_ids), most=PAGE):
        keys = DataKey.objects.filter(stream__in=streams, owner=AGGREGATES_OWN, erased_at=None)
        if key_ids := list(keys.values_list("key_id", flat=True)):
            erasure.destroy_keys(key_ids, cause="member erased")
