"""What can be reported or acted on.

Every step on a target locks its chain, so that steps on one target happen in turn and see its latest version.
The order of locks is: targets, then cases, decisions and reports, then appeals.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from django.db.models.functions import Left

from ledger import entities, registry
from ledger.aggregates import Aggregate
from ledger.entities import Name
from ledger.errors import Invalid, NotFound, VersionConflict
from ledger.formats.ids import checked_id, checked_member_id
from ledger.identity.events import USER

CONTENTS = registry.contents()
NOUNS = {name: registry.noun(name) for name in CONTENTS}
PLURALS = {name: registry.plural(name) for name in CONTENTS}


class Excerpt(NamedTuple):
    text: str | None
    edited_since: bool = False


class Target(NamedTuple):
    type: str
    id: str
    # None for a member whom the ledger knows only by id.
    state: Any

    def __str__(self) -> str:
        return f"{self.noun} {(self.type == USER and self.text) or self.id}"

    @property
    def version(self) -> int:
        return self.state.version if self.state else 0

    @property
    def noun(self) -> str:
        return NOUNS[self.type]

    @property
    def text(self) -> str | None:
        return self.state and self.state.content_text

    @property
    def user_id(self) -> str | None:
        """The member who answers for it."""
        return self.id if self.type == USER else self.state and self.state.content_author

    @property
    def name(self) -> Name:
        return self.type, self.id


def of(state: Aggregate) -> Target:
    return Target(state.aggregate_type, state.id, state)


def find_all(target_type: str, target_ids: Iterable[str]) -> list[Target]:
    """In the order given, each once. One that the ledger does not have has no state."""
    if target_type not in CONTENTS:
        raise Invalid(f"Must be one of: {', '.join(CONTENTS)}.", field="target_type")
    check = checked_member_id if target_type == USER else checked_id
    names = [(target_type, target_id) for target_id in dict.fromkeys(check(one, "target_id") for one in target_ids)]
    return _loaded(names, entities.find_all(names))


def find(target_type: str, target_id: str) -> Target:
    return find_all(target_type, [target_id])[0]


def get(target_type: str, target_id: str) -> Target:
    target = find(target_type, target_id)
    if not exists(target):
        raise NotFound(f"There is no such {target.noun}.", field="target_id")
    return target


def exists(target: Target) -> bool:
    return target.type == USER or target.state is not None


def lock(names: Sequence[Name], *, exclusively: bool = False) -> list[Target]:
    return _loaded(names, entities.lock_names(names, exclusively=exclusively))


def require_unchanged(target: Target, seen: int | None, field: str) -> None:
    """Refuse if it differs from how it was at the version seen. A recorded look at a file changes only its version."""
    if seen in (None, target.version):
        return
    then = entities.from_events(type(target.state), target.id, version=seen) if seen and seen < target.version else None
    if not (then and then.state() == target.state.state()):
        raise VersionConflict(
            f"The {target.noun} has changed since you read it.", field=field, current_version=target.version
        )


def excerpts(versions: dict[Name, int | None], *, length: int) -> dict[Name, Excerpt]:
    """The start of each target's text, at a version or now, in the same few queries however many there are."""
    found, outdated = {}, {}
    for target_type in {target_type for target_type, _ in versions}:
        rows = registry.models()[target_type].objects.filter(
            id__in=[name[1] for name in versions if name[0] == target_type]
        )
        for target_id, version, text in rows.values_list("id", "version", Left(CONTENTS[target_type].text, length)):
            name = (target_type, target_id)
            found[name] = Excerpt(text)
            if (wanted := versions[name]) and wanted < version:
                outdated[name] = wanted
    for state in entities.at_versions(outdated):
        name = (state.aggregate_type, state.id)
        if text := state.content_text:
            found[name] = Excerpt(text[:length], edited_since=text[:length] != found[name].text)
    return found


def _loaded(names: Sequence[Name], states: dict[Name, Aggregate]) -> list[Target]:
    return [Target(*name, states.get(name)) for name in names]
