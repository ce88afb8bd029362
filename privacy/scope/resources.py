"""What can be erased or held: a person, or one piece of content."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple, Self

from django.db.models import Q, QuerySet

from ledger import entities, erasure, reading, registry, retention
from ledger.aggregates import Aggregate
from ledger.db import locks, units
from ledger.errors import Invalid, NotFound
from ledger.formats.ids import SERVER_PREFIXES, checked_id, stream_of
from ledger.identity import accounts, merges
from ledger.identity.events import STAFF, USER
from ledger.keys import ciphertext
from ledger.keys.vault import AGGREGATES_OWN
from ledger.models import DataKey
from privacy.events import ERASED_CONTENT

# What a request leaves that somebody might expect it to take.
PERSONS_SCOPES = {
    USER: "This covers any account that was merged with theirs. Other people's data stays, even where it names them.",
    "staff": "Their decisions and notes stay, under the account's id.",
}


def labels() -> dict[str, str]:
    """By resource type."""
    content = {name: registry.noun(name).capitalize() for name in registry.contents()}
    return {USER: "Member", "staff": "Staff member"} | content


class Resource(NamedTuple):
    type: str
    id: str

    def __str__(self) -> str:
        return f"{labels()[self.type].lower()} {self.id}"

    @classmethod
    def person(cls, member_id: str) -> Self:
        return cls("staff" if member_id.startswith("staff:") else USER, member_id)

    @classmethod
    def of_aggregate(cls, aggregate_type: str, aggregate_id: str) -> Self | None:
        if aggregate_type in (USER, STAFF):
            return cls.person(aggregate_id)
        model = registry.model_of(aggregate_type)
        return cls(aggregate_type, aggregate_id) if model and model.content else None

    @classmethod
    def named(cls, resource_type: str, resource_id: str, *, field: str = "resource_id") -> Self:
        """The resource, which must exist: with a mistyped id, a hold keeps nothing and an erasure bars a new member.

        A staff account can also be given by its name, so first refuse a caller who may not learn which names exist.
        """
        if resource_type not in labels():
            raise Invalid(f"Must be one of: {', '.join(labels())}.", field="resource_type")
        resource_id = checked_id(resource_id, field)
        resource = cls.person(resource_id) if resource_type == USER else cls(resource_type, resource_id)
        if resource_type == "staff" and not resource.is_known() and (staff := accounts.find(resource_id)):
            return cls(resource_type, staff.id)
        if (resource.type == USER and resource_id.startswith(SERVER_PREFIXES)) or not resource.is_known():
            raise NotFound(f"The ledger knows no such {labels()[resource.type].lower()}.", field=field)
        return resource

    @property
    def is_person(self) -> bool:
        return self.type in (USER, "staff")

    @property
    def scope(self) -> str:
        plurals = " and ".join(str(model._meta.verbose_name_plural) for model in registry.parts_of(self.type))
        parts = f"Its {plurals} stay. " if plurals else ""
        whole = f"This covers every revision of the {registry.noun(self.type)}."
        return PERSONS_SCOPES.get(self.type, f"{whole} {parts}Reports and decisions about it stay.")

    @property
    def aggregate_type(self) -> str:
        return STAFF if self.type == "staff" else self.type

    @property
    def dossier(self) -> str:
        """Who owns the keys of the reasons given about it, in place of a member.

        So a reason can still be given about an erased member, and a standing hold outlives their keys. It also
        lets holds be found by their keys, which are there even while the state tables are being rebuilt.
        """
        return f"{retention.DOSSIER_PREFIX}{self.type}/{self.id}"

    def with_merged(self) -> list[Self]:
        """A member under each of their ids, the present one first. Anything else is only itself."""
        return [self._replace(id=each) for each in merges.accounts(self.id)] if self.type == USER else [self]

    @property
    def erased_mark(self) -> str:
        """The id of the record that a request erased it. Its own id may be too long to take a prefix."""
        return stream_of(self.type, self.id).hex()

    def state(self) -> Aggregate | None:
        model = registry.model_of(self.aggregate_type)
        return entities.find(model, self.id) if model else None

    def is_known(self) -> bool:
        if self.aggregate_type not in registry.aggregate_types:
            return False
        if entities.exists(self.aggregate_type, self.id):
            return True
        if self.type == USER:
            return self.keys().exists() or erasure.is_member_erased(self.id) or reading.has_acted(self.id)
        return self.has_parts()

    def has_parts(self) -> bool:
        """Whether anything that is not erased names it as its parent. It can then be held without events of its own."""
        return any(
            model.objects.filter(
                model.inside(self.type, [self.id]), **{f"{model.content.text}__isnull": False}
            ).exists()
            for model in registry.parts_of(self.type)
            if model.content
        )

    def keys(self) -> QuerySet[DataKey]:
        """A person's keys, wherever they are, and all in what they took over. For anything else, all keys in it."""
        keys = DataKey.objects.defer("wrapped")
        if not self.is_person:
            return keys.filter(stream=stream_of(self.type, self.id))
        ids = [account.id for account in self.with_merged()]
        taken_over = [
            stream_of(name, state.id)
            for name, content in registry.contents().items()
            if content.reassigned
            for state in entities.where(content.reassigned, ids)
        ]
        return keys.filter(Q(owner__in=ids) | Q(stream__in=taken_over))

    def live_keys(self) -> QuerySet[DataKey]:
        return self.keys().filter(erased_at=None)

    def erased_keys(self) -> QuerySet[DataKey]:
        return self.keys().filter(erased_at__isnull=False)

    def unencrypted_events(self) -> int:
        """How many of a member's acts no erasure can reach."""
        accounts = self.with_merged() if self.type == USER else ()
        return sum(ciphertext.lacks_subject(act) for account in accounts for act in reading.acts_of(account.id))

    def is_closed(self) -> bool:
        """Whether a request erased this content."""
        return entities.exists(ERASED_CONTENT, self.erased_mark)

    def is_erased(self) -> bool:
        """Whether a person's data, or an author's text, is gone."""
        if self.is_person:
            return erasure.is_member_erased(self.id) and not self.live_keys().exists()
        if self.is_closed():
            return True
        state = self.state()
        author = author_of(state) if state else AGGREGATES_OWN
        return self.erased_keys().filter(owner=author).exists() and not self.live_keys().filter(owner=author).exists()

    def lock(self) -> None:
        """Wait for whatever is writing or erasing it, and keep both out until the transaction ends."""
        state = None if self.is_person else self.state()
        alike = self.with_merged()
        own = [locks.member(each.id) for each in alike] if self.is_person else guards_of(state) if state else []
        units.exclusive([*(locks.member(each.dossier) for each in alike), *own])


def author_of(state: Aggregate) -> str:
    """Whose an aggregate is: the member who owns the personal fields of its first event."""
    authors = (getattr(state, name, None) for name in _author_fields(state.aggregate_type))
    return next(filter(None, authors), AGGREGATES_OWN)


def guards_of(state: Aggregate) -> Iterable[locks.Guard]:
    author = author_of(state)
    return [*state.guards(), *([locks.member(author)] if author else [])]


@cache
def _author_fields(aggregate_type: str) -> list[str]:
    firsts = [kind for kind in registry.event_types.values() if kind.aggregate_type == aggregate_type and kind.first]
    return [mark.of for kind in firsts for mark in kind.personal.values() if mark.of]
