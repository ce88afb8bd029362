"""The base of all domain state."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from copy import deepcopy
from datetime import datetime
from functools import cache
from typing import Any, ClassVar, Generic, NoReturn, Self, TypeVar, cast

import msgspec
from django.db import DEFAULT_DB_ALIAS, models
from django.db.models.base import ModelState
from django.db.models.functions import Left
from django.db.models.query import ModelIterable
from django.utils.text import capfirst

from ledger import access, registry
from ledger.db import locks
from ledger.errors import UnrecordedWrite
from ledger.formats import times
from ledger.formats.ids import stream_of
from ledger.payloads import Moderated
from ledger.runtime.hooks import Hook

A = TypeVar("A", bound="Aggregate")
BOOKKEEPING = ("id", "version", "created_at", "updated_at")
ABRIDGED_CHARACTERS = 2000


class Fact(msgspec.Struct, gc=False):
    """What `Aggregate.apply` may know of an event."""

    data: Any
    version: int
    event_id: str
    actor_id: str | None
    occurred_at: datetime
    created_at: datetime
    # The time that rules go by. `Aggregate.advance` sets it.
    effective_at: Any = None


@dataclasses.dataclass(frozen=True)
class Content:
    """Describes something that members make, so that it can be reported, acted on, searched, held and erased alone."""

    # The field that a moderator reads first. An event that brings new text has a personal field of the same name.
    text: str
    # The field with the id of the member who answers for it.
    author: str
    # For each aggregate type that it can be part of: the field with that one's id.
    parents: Mapping[str, str] = dataclasses.field(default_factory=dict)
    # For each of the fields `hidden` and `locked` that it has: the event that sets it, and the one that clears it.
    flags: Mapping[str, tuple[type[Moderated], type[Moderated]]] = dataclasses.field(default_factory=dict)
    searched: bool = False
    # Where members see it as a piece of its parent, like a post's picture: its lookup by each type of parent.
    embedded: Mapping[str, "Lookup[Any]"] = dataclasses.field(default_factory=dict)
    # Where one field has the id of any type of parent: the field that says which type.
    parent_type: str | None = None
    # Where `text` is derived: the personal field that events bring it in.
    text_from: str | None = None
    # If it can change owner: its lookup, by the present one, of those that did.
    reassigned: "Lookup[Any] | None" = None
    # If it has a field `private`: its lookup, by `aggregate_type`, of those where that is set.
    private: "Lookup[Any] | None" = None


class Lookup(Generic[A]):
    """Lets `entities.where` find aggregates by these fields, even while their table is empty or behind.

    Declare it on the model. The values are hashed with no key, so they must be ids, and never somebody's text.
    With `either`, one value finds those that have it in any of the fields.
    """

    model: type[A]

    def __init__(self, *fields: str, when: Callable[[Any], object] = lambda state: True, either: bool = False) -> None:
        self._fields, self._when, self._either = fields, when, either

    def __set_name__(self, model: type[A], name: str) -> None:
        self.model, self._name = model, name
        model.lookups = (*model.lookups, self)

    def key(self, *values: str) -> bytes:
        return stream_of(f"{self.model.aggregate_type}\0{self._name}", "\0".join(values), "")

    def keys_of(self, state: A) -> list[bytes]:
        if not self._when(state) or None in (values := [getattr(state, name) for name in self._fields]):
            return []
        return list(map(self.key, values)) if self._either else [self.key(*values)]


# An app calls these when it withholds some content itself, or gives it back. The first takes the content, the reason,
# and whether software decided. The second takes the id of the action that the content's `hidden` event named.
on_withheld: Hook[Callable[["Aggregate", str, bool], None]] = Hook()
on_given_back: Hook[Callable[[str, str], None]] = Hook()
# Whether a case or an appeal is about any of these, by type and id. Only then may staff read one that is private.
case_checks: Hook[Callable[[list[tuple[str, str]]], bool]] = Hook()


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise UnrecordedWrite


class _Abridged(ModelIterable):
    def __iter__(self) -> Iterator[Any]:
        for state in super().__iter__():
            vars(state).update({name: vars(state).pop(f"{name}_start") for name in _texts_of(type(state))})
            yield state


def _texts_of(model: type["Aggregate"]) -> list[str]:
    return [name for name in model.personal_fields if isinstance(model._meta.get_field(name), models.TextField)]


class StateQuerySet(models.QuerySet[A]):
    update = delete = bulk_create = bulk_update = _update = _raw_delete = _insert = _refuse


def abridged(rows: models.QuerySet[A]) -> models.QuerySet[A]:
    """For lists: with only the start of each text. A hundred whole ones could take 400 MB."""
    names = _texts_of(rows.model)
    source = rows.model.content.text_from if rows.model.content else None
    rows = rows.defer(*names, *filter(None, [source])).annotate(
        **{f"{name}_start": Left(name, ABRIDGED_CHARACTERS) for name in names}
    )
    rows._iterable_class = _Abridged
    return rows


class Aggregate(models.Model):
    """A row of state that follows from its events, and that only the recorder and replay write.

    Any table may be emptied and rebuilt, so give it no foreign key or unique constraint in the database.
    """

    aggregate_type: ClassVar[str]
    # Built-in roles that may read it and its events, besides auditors and owners.
    readers: ClassVar[tuple[str, ...]] = ()
    # Columns that hold somebody's text. Job results and PostgreSQL's statistics never quote them.
    personal_fields: ClassVar[tuple[str, ...]] = ()
    # Columns that only the rules need, and that readers do not see.
    internal_fields: ClassVar[tuple[str, ...]] = ()
    # Whether it configures this installation, so that an import from another ledger leaves it out.
    is_setting: ClassVar[bool] = False
    content: ClassVar[Content | None] = None
    lookups: ClassVar[tuple[Lookup[Any], ...]] = ()
    id = models.TextField(primary_key=True)
    version = models.IntegerField(default=0)
    # The effective times of its first event and of its newest.
    created_at = models.DateTimeField("created")
    updated_at = models.DateTimeField("updated")

    objects: ClassVar[models.Manager[Self]] = StateQuerySet.as_manager()

    class Meta:
        abstract = True
        base_manager_name = "objects"

    def __str__(self) -> str:
        return f"{capfirst(self.noun)} {self.id}"

    @property
    def noun(self) -> str:
        return str(self._meta.verbose_name)

    @property
    def content_text(self) -> str | None:
        return getattr(self, self.content.text) if self.content else None

    @property
    def content_author(self) -> str | None:
        return getattr(self, self.content.author) if self.content else None

    def content_texts(self) -> dict[str, str]:
        """All that a moderator judges, by field name. Empty once it is erased."""
        return {self.content.text: text} if self.content and (text := self.content_text) is not None else {}

    @property
    def has_begun(self) -> bool:
        """False while it has only such events as may come before its first."""
        return True

    def member_at(self, field: str, moment: datetime) -> str | None:
        """Whom a `Personal` mark named at an event's effective time."""
        return getattr(self, field)

    def former_authors(self) -> Collection[str]:
        """The owners of its earlier revisions, if it changed owner."""
        return ()

    def apply(self, event: Fact) -> None:
        """Change this state by one event. Pure: no clock, randomness or queries. Erased fields are None."""
        raise NotImplementedError

    def guards(self) -> Iterable[locks.Guard]:
        """The members and threads that a write must hold steady, besides the owners of its personal fields."""
        return [locks.member(self.content_author)] if self.content_author else []

    def parent(self) -> tuple[str, str] | None:
        """The type and id of what it is part of. A hold on that covers this too."""
        if content := self.content:
            for parent_type, field in content.parents.items():
                if getattr(self, field) and (
                    not content.parent_type or getattr(self, content.parent_type) == parent_type
                ):
                    return parent_type, getattr(self, field)
        return None

    @classmethod
    def inside(cls, parent_type: str, parent_ids: Any) -> models.Q:
        """The condition for the rows whose parent is one of these."""
        content = cast(Content, cls.content)
        of_type = {content.parent_type: parent_type} if content.parent_type else {}
        return models.Q(**{f"{content.parents[parent_type]}__in": parent_ids}, **of_type)

    def about(self) -> tuple[str, str] | None:
        """What it is evidence about. A hold on that keeps this from retention policies, but not from its own author."""
        return None

    def withheld_because(self) -> str | None:
        """What keeps it from members even when it is not hidden, such as "is in quarantine"."""
        return None

    def caution(self) -> str | None:
        """In a sentence, what a moderator should know whenever it is shown to members again."""
        return None

    def stored_files(self) -> list[str]:
        """Keys in Django's default storage that belong to it, and that a readable bundle carries."""
        return []

    def file_digests(self) -> dict[str, str]:
        """The SHA-256, in hex, of those stored files that its events vouch for. An import checks them."""
        return {}

    def state(self) -> dict[str, Any]:
        """The state as its readers see it."""
        names = [field.attname for field in self._meta.concrete_fields if not field.generated]
        return {name: getattr(self, name) for name in names if name not in BOOKKEEPING + self.internal_fields}

    @classmethod
    def personal_columns(cls) -> set[str]:
        """Those declared, and those named after a personal field. All, if it has such fields and declares none."""
        columns = {field.attname for field in cls._meta.concrete_fields}.difference(BOOKKEEPING)
        kinds = [kind for kind in registry.event_types.values() if kind.aggregate_type == cls.aggregate_type]
        marked = {name for kind in kinds for name in kind.personal}
        return columns if marked and not cls.personal_fields else columns & {*marked, *cls.personal_fields}

    @classmethod
    def confidential_columns(cls) -> set[str]:
        """Those whose values an operator may repair or compare, but not see."""
        columns = {field.attname for field in cls._meta.concrete_fields}
        if access.PRIVACY_OFFICER in cls.readers and access.MODERATOR not in cls.readers:
            # What is kept even from moderators: here a status or a date can give a hold away.
            return columns
        if cls.content:
            return cls.personal_columns()
        # A workflow's ids say who reported or sanctioned whom.
        return cls.personal_columns() | {name for name in columns if name.endswith(("_id", "_by")) or name == "skipped"}

    @classmethod
    def after_store(cls, states: list[Self]) -> None:
        """Bring what mirrors these rows up to date, in the transaction that wrote or replayed them."""

    @classmethod
    def has_mirror(cls) -> bool:
        return cls.after_store.__code__ is not Aggregate.after_store.__code__

    @classmethod
    def of(cls, values: Iterable[tuple[str, Any]] | dict[str, Any]) -> Self:
        """As `from_db` with a value for every column, in a tenth of the time."""
        state = cls.__new__(cls)
        state.__dict__ = dict(values, _state=ModelState())
        state._state.adding, state._state.db = False, DEFAULT_DB_ALIAS
        return state

    @classmethod
    def blank(cls, aggregate_id: str) -> Self:
        """The state before its first event."""
        defaults, containers = _defaults(cls)
        state = cls.of(defaults)
        state.id = aggregate_id
        for name in containers:
            setattr(state, name, deepcopy(defaults[name]))
        return state

    def copy(self) -> Self:
        """With the same fields, and nothing that was cached or set beside them."""
        values = ((name, getattr(self, name)) for name in _defaults(type(self))[0])
        return self.of((name, deepcopy(value) if type(value) in (list, dict) else value) for name, value in values)

    def advance(self, event: Fact) -> None:
        if self.version:
            moment = times.effective(event.occurred_at, event.created_at, self.created_at)
            if moment > self.updated_at:
                self.updated_at = moment
        else:
            moment = self.created_at = self.updated_at = times.effective(event.occurred_at, event.created_at)
        self.version, event.effective_at = event.version, moment
        self.apply(event)

    def set_if_newest(self, event: Fact, name: str, value: Any) -> None:
        """For `apply`: set a field, unless an event with a later effective time has. Ties go to the later version.

        The model keeps that time in `NAME_changed_at`, which is null while the field is as it was created.
        """
        changed_at = getattr(self, f"{name}_changed_at")
        if changed_at is None or event.effective_at >= changed_at:
            setattr(self, name, value)
            setattr(self, f"{name}_changed_at", event.effective_at)

    def set_given(self, event: Fact, *names: str) -> None:
        """As `set_if_newest`, for each of these fields that the payload does not leave out."""
        for name in names:
            if (value := getattr(event.data, name)) is not msgspec.UNSET:
                self.set_if_newest(event, name, value)

    save = save_base = delete = _refuse


@cache
def _defaults(model: type[Aggregate]) -> tuple[dict[str, Any], list[str]]:
    """Each stored field's default, and the names of those that are lists or dictionaries."""
    defaults = {field.attname: field.get_default() for field in model._meta.concrete_fields if not field.generated}
    return defaults, [name for name, value in defaults.items() if isinstance(value, list | dict)]


def _register(sender: type[models.Model], **kwargs: Any) -> None:
    if issubclass(sender, Aggregate) and not sender._meta.proxy:
        options = sender._meta
        name = f"{options.app_label}.view_{options.model_name}"
        access.permission(name, f"Read {options.verbose_name_plural}", roles=sender.readers, reads_only=True)
        registry.aggregate(sender.aggregate_type, read_permission=name, model=sender)


models.signals.class_prepared.connect(_register)
