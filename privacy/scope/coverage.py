"""Which holds cover what.

A hold keeps data from the moment it is placed. Only a request whose approver confirmed a scheduled hold may erase
before that hold starts: the functions here take such holds' ids as `confirmed`.

One lock orders holds and erasures. Whoever acts on an answer from here shares it until their transaction ends,
and placing a hold takes it alone. Both take it after their other locks.
"""

from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Sequence

from django.db.models import QuerySet

from ledger import db, entities
from ledger.aggregates import Aggregate
from ledger.db import locks
from ledger.entities import Name
from ledger.identity import merges
from ledger.identity.events import USER
from ledger.models import DataKey
from privacy.models import Hold, Reasons
from privacy.scope.resources import Resource, author_of

LOCK = "holds"
PAGE_KEYS = 100


def await_erasers() -> None:
    locks.serialize(LOCK)


def holds_on(resource: Resource, confirmed: Container[str] = ()) -> list[Hold]:
    """The holds that keep the whole of it."""
    state = None if resource.is_person else resource.state()
    return holds_on_aggregate(state, confirmed) if state else _keeping([resource], confirmed)[resource]


def holds_on_aggregate(state: Aggregate, confirmed: Container[str] = ()) -> list[Hold]:
    name = (state.aggregate_type, state.id)
    covers = _lineages([name], {name: state}, evidence=True)[name] | _people(author_of(state))
    return [hold for holds in _keeping(covers, confirmed).values() for hold in holds]


def holds_by_key(
    keys: Sequence[DataKey], *, whole_aggregates: bool, confirmed: Container[str] = ()
) -> dict[str, list[Hold]]:
    """The holds on each key's owner, on its aggregate, and on what that is part of.

    With `whole_aggregates`, holds on the aggregate's author and on what it is evidence about count too. They do not
    when a person is erased, who need not wait for somebody else's dispute.
    """
    states = entities.find_all(name_of(key) for key in keys)
    lineages = _lineages({name_of(key) for key in keys}, states, evidence=whole_aggregates)
    covers = {}
    for key in keys:
        state = states.get(name_of(key))
        # A former owner's revisions are part of the present owner's content.
        author = author_of(state) if state and (whole_aggregates or key.owner in state.former_authors()) else ""
        covers[key.key_id] = lineages[name_of(key)] | _people(key.owner, author)
    keeping = _keeping(set().union(*covers.values()), confirmed)
    return {key_id: [hold for resource in some for hold in keeping[resource]] for key_id, some in covers.items()}


def survey(resource: Resource, confirmed: Container[str] = ()) -> Iterator[tuple[DataKey, list[Hold]]]:
    """Each of a resource's live keys, with the holds that keep it."""
    after = ""
    while keys := page(resource.live_keys(), after):
        holds = holds_by_key(keys, whole_aggregates=not resource.is_person, confirmed=confirmed)
        yield from ((key, holds[key.key_id]) for key in keys)
        after = keys[-1].key_id


def holds_stopping(resource: Resource, confirmed: Container[str]) -> list[Hold]:
    """The holds that keep all that is left of it. Empty if anything can still be erased."""
    if whole := holds_on(resource, confirmed):
        return whole
    found: dict[str, Hold] = {}
    for _, holds in survey(resource, confirmed):
        if not holds:
            return []
        found |= {hold.id: hold for hold in holds}
    return list(found.values())


def confirmed_for(request_id: str) -> list[str]:
    reasons = entities.find(Reasons, request_id)
    return reasons.confirmed_holds if reasons else []


def page(keys: QuerySet[DataKey], after: str) -> list[DataKey]:
    return list(keys.filter(key_id__gt=after).order_by("key_id")[:PAGE_KEYS])


def name_of(key: DataKey) -> Name:
    return key.aggregate_type, key.aggregate_id


def _keeping(resources: Collection[Resource], confirmed: Container[str]) -> dict[Resource, list[Hold]]:
    if db.in_transaction():
        locks.share(LOCK)
    people = merges.accounts_of(resource.id for resource in resources if resource.type == USER)
    alike = {each: _people(*people[each.id]) if each.type == USER else {each} for each in resources}
    filed = DataKey.objects.filter(owner__in={each.dossier for some in alike.values() for each in some})
    names = [name for name in filed.values_list("aggregate_type", "aggregate_id") if name[0] == Hold.aggregate_type]
    found = defaultdict(list)
    for hold in entities.find_all(names).values():
        if isinstance(hold, Hold) and hold.is_standing and (hold.status == "active" or hold.id not in confirmed):
            found[hold.resource].append(hold)
    return {resource: [hold for each in some for hold in found[each]] for resource, some in alike.items()}


def _lineages(
    names: Collection[Name], states: dict[Name, Aggregate], *, evidence: bool = False
) -> dict[Name, set[Resource]]:
    """For each aggregate, itself and what it is part of, as far as those can be held."""
    subjects = {name: about for name, state in states.items() if evidence and (about := state.about())}
    known = entities.with_ancestors(states | entities.find_all(subjects.values()))
    lines = {name: [name, *entities.lineage(subjects.get(name, name), known)] for name in names}
    return {name: set(filter(None, (Resource.of_aggregate(*each) for each in line))) for name, line in lines.items()}


def _people(*member_ids: str) -> set[Resource]:
    return {Resource.person(member_id) for member_id in member_ids if member_id}
