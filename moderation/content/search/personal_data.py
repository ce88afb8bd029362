"""Erased text leaves the index in the transaction that destroys its key."""

from collections.abc import Sequence

from ledger import db, entities, retention
from ledger.aggregates import Aggregate
from ledger.formats.ids import stream_of
from ledger.models import DataKey
from moderation.content.events import THREAD
from moderation.content.search.index_writer import SQL
from moderation.content.search.loader import TYPES


@retention.erasure_steps.register
def unindex(keys: Sequence[DataKey]) -> None:
    # A destroyed key may have held only an editor's metadata, so check that the text itself is gone.
    states = entities.find_all((key.aggregate_type, key.aggregate_id) for key in keys if key.aggregate_type in TYPES)
    erased = {stream_of(*name): name[0] for name, state in states.items() if _may_have_lost_text(state)}
    db.rows(SQL["remove"], [list(erased)])
    db.rows(SQL["remove_titles"], [[stream for stream, kind in erased.items() if kind == THREAD]])


def _may_have_lost_text(state: Aggregate) -> bool:
    """A former owner's edit gives way to the new owner's text. The post's rekeying is due, and indexes it again."""
    return state.content_text is None or getattr(state, "needs_rekeying", False)
