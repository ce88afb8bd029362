"""Which member ids are one person. A merge rewrites nothing, so whatever goes by person asks here."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ledger import entities, erasure, gates
from ledger.db import locks
from ledger.events import ERASED_MEMBER
from ledger.formats.ids import stream_of
from ledger.identity.models import Member
from ledger.recorder import guarded
from ledger.recorder.drafts import Draft


def accounts_of(member_ids: Iterable[str | None]) -> dict[str, list[str]]:
    """For each, all of that person's ids. The account that they use now comes first."""
    given = set(filter(None, member_ids))
    into: dict[str, str] = {}
    asked, wanted = set(), given
    while wanted:
        asked |= wanted
        into |= {member.id: str(member.merged_into) for member in entities.where(Member.in_merge, wanted)}
        wanted = {*into, *into.values()} - asked
    present = {each: _last(each, into) for each in asked}
    former = defaultdict(list)
    for each in sorted(asked - set(present.values())):
        former[present[each]].append(each)
    return {each: [present[each], *former[present[each]]] for each in given}


def accounts(member_id: str) -> list[str]:
    return accounts_of([member_id]).get(member_id, [])


def all_accounts(member_ids: Iterable[str | None]) -> set[str]:
    return {each for some in accounts_of(member_ids).values() for each in some}


def addressees(member_ids: Iterable[str | None]) -> tuple[dict[str, str], set[str]]:
    """For a decision's unit of work: each one's present id, and those who are erased. It is mostly one round trip."""
    given = set(filter(None, member_ids))
    marks = {stream_of(ERASED_MEMBER, each): each for each in given}
    merged = {Member.in_merge.key(each): each for each in given}
    found = guarded.read(set(map(locks.member, given)), [*marks, *merged]).found if given else set()
    people = accounts_of(merged[key] for key in found & merged.keys())
    return {each: people.get(each, [each])[0] for each in given}, {marks[key] for key in found & marks.keys()}


def _last(member_id: str, into: dict[str, str]) -> str:
    path = [member_id]
    while (following := into.get(path[-1])) is not None:
        # The gate cannot see a loop that two writers close at once.
        if following in path:
            return min(path[path.index(following) :])
        path.append(following)
    return path[-1]


@gates.gate("merge", order=13, event_types=["user.merged"])
def deny_impossible_merges(drafts: Sequence[Draft]) -> Iterator[tuple[Draft, str]]:
    merges = [(draft, draft.aggregate_id, draft.data.into_user_id) for draft in drafts if draft.kind]
    erased = erasure.erased_among(each for _, *both in merges for each in both)
    people = accounts_of(into for *_, into in merges)
    for draft, merged, into in merges:
        if people[into][0] == merged:
            yield draft, "An account cannot be merged into itself, or into one that was merged into it."
        elif draft.state.merged_into != into:
            yield draft, "The account was already merged into another."
        elif erased & {merged, into}:
            yield draft, "A member who was erased cannot be merged."
