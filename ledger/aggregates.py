"""The base of all domain state."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, ClassVar, NoReturn, Self, TypeVar

import msgspec
from django.db import models
from django.db.models.functions import Left
from django.db.models.query import ModelIterable

from ledger import access, registry
from ledger.db.locks import Guard
from ledger.errors import UnrecordedWrite
from ledger.formats import times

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
    rows = rows.defer(*names).annotate(**{f"{name}_start": Left(name, ABRIDGED_CHARACTERS) for name in names})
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
        return f"{str(self._meta.verbose_name).capitalize()} {self.id}"

    def apply(self, event: Fact) -> None:
        """Change this state by one event. Pure: no clock, randomness or queries. Erased fields are None."""
        raise NotImplementedError

    def guards(self) -> Iterable[Guard]:
        """The members and threads that a write must hold steady, besides the owners of its personal fields."""
        return ()

    def parent(self) -> tuple[str, str] | None:
        """The type and id of what it is part of. A hold on that covers this too."""
        return None

    def about(self) -> tuple[str, str] | None:
        """What it is evidence about. A hold on that keeps this from retention policies, but not from its own author."""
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
    def after_store(cls, states: list[Self]) -> None:
        """Bring what mirrors these rows up to date, in the transaction that wrote or replayed them."""

    def advance(self, event: Fact) -> None:
        if self.version:
            moment = times.effective(event.occurred_at, event.created_at, self.created_at)
            self.updated_at = max(self.updated_at, moment)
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

    save = save_base = delete = _refuse


def _register(sender: type[models.Model], **kwargs: Any) -> None:
    if issubclass(sender, Aggregate) and not sender._meta.proxy:
        options = sender._meta
        name = f"{options.app_label}.view_{options.model_name}"
        access.permission(name, f"Read {options.verbose_name_plural}", roles=sender.readers, reads_only=True)
        registry.aggregate(sender.aggregate_type, read_permission=name, model=sender)


models.signals.class_prepared.connect(_register)
