"""What can be reported or acted on.

Every step on a target locks its chain, so that steps on one target happen in turn and see its latest version.
The order of locks is: targets, then cases, decisions and reports, then appeals.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ledger import entities, registry, visibility
from ledger.aggregates import Aggregate, abridged
from ledger.entities import Name
from ledger.errors import Invalid, NotFound, VersionConflict
from ledger.formats.ids import checked_id, checked_member_id
from ledger.identity.events import USER
from moderation.content.events import ITEM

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
        return self.state.noun if self.state else NOUNS[self.type]

    @property
    def object_noun(self) -> str:
        """What a hide acts on. Of a member, that is only their profile."""
        return "profile" if self.type == USER else self.noun

    @property
    def kind(self) -> str | None:
        return self.state.kind if self.type == ITEM and self.state else None

    @property
    def is_blank_profile(self) -> bool:
        return self.type == USER and not (self.state and (self.state.display_name or self.state.bio))

    @property
    def public_text(self) -> str | None:
        return visibility.PLACEHOLDER if self.text is not None and visibility.is_private(self.state) else self.text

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


def name_of(target_type: str, target_id: str) -> Name:
    _require_content(target_type)
    return target_type, (checked_member_id if target_type == USER else checked_id)(target_id, "target_id")


def find_all(target_type: str, target_ids: Iterable[str]) -> list[Target]:
    """In the order given, each once. One that the ledger does not have has no state."""
    _require_content(target_type)
    names = list(dict.fromkeys(name_of(target_type, one) for one in target_ids))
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
    now: dict[Name, Aggregate] = {
        (model.aggregate_type, state.id): state
        for model in registry.models_of(name[0] for name in versions)
        for state in abridged(
            model.objects.filter(id__in=[name[1] for name in versions if name[0] == model.aggregate_type])
        )
    }
    private = visibility.private_among(now)
    found = {name: Excerpt(state.content_text and state.content_text[:length]) for name, state in now.items()}
    outdated = {name: wanted for name, state in now.items() if (wanted := versions[name]) and wanted < state.version}
    for state in entities.at_versions(outdated):
        name = (state.aggregate_type, state.id)
        if text := state.content_text:
            found[name] = Excerpt(text[:length], edited_since=text[:length] != found[name].text)
    return found | {name: Excerpt(visibility.PLACEHOLDER) for name in private if found[name].text is not None}


def _require_content(target_type: str) -> None:
    if target_type not in CONTENTS:
        raise Invalid(f"Must be one of: {', '.join(CONTENTS)}.", field="target_type")


def _loaded(names: Sequence[Name], states: dict[Name, Aggregate]) -> list[Target]:
    return [Target(*name, states.get(name)) for name in names]
