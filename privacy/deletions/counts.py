"""Counting what an erasure takes in posts, files and so on. One post can have many keys: each editor has their own."""

from collections import Counter
from collections.abc import Iterable, Sequence

from ledger import entities, reading, registry
from ledger.entities import Name
from ledger.formats import limits
from ledger.models import DataKey
from privacy.scope import coverage

# Follows the type of content whose author's text stays, and where only what others left goes, such as metadata.
TRACES = "/traces"
EARLIER = "/earlier"
PARTS = {
    TRACES: "only metadata and other traces of people besides the author",
    EARLIER: "only the revisions from before another member took them over",
}
# Records about the member, whose plural would read as a count of other people.
OWN_RECORDS = {"user": "Profile", "moderation.reporter": "Record of being muted as a reporter"}


def of(keys: Iterable[DataKey]) -> dict[str, int]:
    """How many entities the keys are in, by type."""
    touched: dict[Name, str] = {}
    whole = set()
    for page in limits.in_pages(keys, most=coverage.PAGE_KEYS):
        states = entities.find_all(map(coverage.name_of, page))
        for key in page:
            touched.setdefault(name := coverage.name_of(key), TRACES)
            if name not in states or states[name].content_author in (None, key.owner):
                whole.add(name)
            elif key.owner in states[name].former_authors():
                touched[name] = EARLIER
    return dict(Counter(name[0] + ("" if name in whole else part) for name, part in touched.items()))


def destroyed_by(request_id: str, keys: Sequence[DataKey]) -> list[DataKey]:
    """Those of a page of erased keys that this request destroyed, and not a policy or another request."""
    erasures = map(reading.stored_event, {str(key.erased_by) for key in keys if key.erased_by})
    own = {each.stored.event_id for each in reading.opened(list(erasures)) if each.data.cause == request_id}
    return [key for key in keys if str(key.erased_by) in own]


def erased_by(request_id: str, keys: Iterable[DataKey]) -> dict[str, int]:
    pages = limits.in_pages(keys, most=coverage.PAGE_KEYS)
    return of(key for page in pages for key in destroyed_by(request_id, page))


def label_of(counted: str) -> str:
    aggregate_type, slash, part = counted.partition("/")
    if slash:
        return f"{registry.plural(aggregate_type)}: {PARTS[slash + part]}"
    return OWN_RECORDS.get(aggregate_type) or registry.plural(aggregate_type)
