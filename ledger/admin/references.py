"""The ids in an entity's state that stand for other entities, and people's names in their place."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.contrib import admin
from django.utils.text import Truncator

from ledger import registry, visibility
from ledger.access import Principal
from ledger.admin.diffs import Change
from ledger.admin.names import MEMBER, TYPE_FIELDS, names_of
from ledger.aggregates import Aggregate

PEOPLE = (MEMBER, "identity.staff")


def admin_of(aggregate_type: str) -> Any:
    model = registry.model_of(aggregate_type)
    return admin.site.get_model_admin(model) if model and admin.site.is_registered(model) else None


def of(aggregate_type: str, state: Mapping[str, Any]) -> dict[str, str]:
    """The aggregate type that each such field refers to."""
    members = {name: MEMBER for name, type_field in TYPE_FIELDS.items() if state.get(type_field) == MEMBER}
    content = getattr(registry.model_of(aggregate_type), "content", None)
    if content and (parent_type := state.get(content.parent_type, "")) in content.parents:
        members[content.parents[parent_type]] = parent_type
    return members | getattr(admin_of(aggregate_type), "references", {})


def people_in(aggregate_type: str, state: Mapping[str, Any]) -> set[str]:
    """The fields that hold the id of a member or a staff account."""
    return {name for name, referred in of(aggregate_type, state).items() if referred in PEOPLE}


def show_names(lists: Iterable[list[Change]], aggregate_type: str, state: Mapping[str, Any], reader: Principal) -> None:
    """Replace people's ids with their names, in lists of an entity's changes."""
    fields = people_in(aggregate_type, state)
    places = [(each, n, change) for each in lists for n, change in enumerate(each) if change.field in fields]
    names = names_of((value for *_, change in places for value in (change.old, change.new)), reader)
    for changes, n, change in places:
        changes[n] = change._replace(old=names.get(change.old), new=names.get(change.new), diff=None)


def title_of(entity: object, reader: Principal) -> str:
    """As `str`, but a title that ends in a member's id, like "Hold on member 42", also gives their name."""
    if isinstance(entity, Aggregate) and entity.content and visibility.is_private(entity):
        return f"Private {entity.noun} {entity.id}"
    title = str(entity)
    # The title of content is its author's own text.
    if isinstance(entity, Aggregate) and not entity.content:
        for member_id in (entity.id, *(value for name, value in entity.state().items() if name.endswith("_id"))):
            for ending in (f" member {member_id}", f" {MEMBER} {member_id}"):
                if title.endswith(ending):
                    name = Truncator(names_of([member_id], reader)[member_id]).chars(120)
                    return f"{title.removesuffix(ending)} member {name}{'' if name == member_id else f' ({member_id})'}"
    return title
