"""Content, or a merge of members, can arrive after the decisions about it."""

from collections.abc import Sequence

from ledger import entities, registry
from ledger.delivery.handlers import subscriber
from ledger.errors import Unavailable
from ledger.jobs import open_imports
from ledger.reading import Event
from moderation.external import effects
from moderation.models import Action

CREATING = [
    name
    for name, kind in registry.event_types.items()
    if kind.aggregate_type in registry.contents() and kind.first is not False
]


@subscriber("external_decisions", event_types=[*CREATING, "user.merged"], start="beginning", batch=True)
def apply_earlier_decisions(arrived: Sequence[Event]) -> None:
    """It goes by the state as it is now, so doing it twice or late does no harm."""
    names = effects.with_accounts([(event.stored.aggregate_type, event.stored.aggregate_id) for event in arrived])
    decided = {one.target for one in entities.where(Action.on_target, names) if one.external_id}
    if not decided:
        return
    if open_imports.is_under_way():
        raise Unavailable("A bundle is being imported, and may bring these decisions' effects with it.")
    effects.catch_up(sorted(decided))
