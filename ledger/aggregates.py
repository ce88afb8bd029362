"""The base of all domain state."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, ClassVar, NoReturn, Self, TypeVar

import msgspec
from django.db import models

from ledger import access, registry
from ledger.errors import UnrecordedWrite
from ledger.locks import Guard

A = TypeVar("A", bound="Aggregate")
BOOKKEEPING = ("id", "version", "created_at", "updated_at")


class Fact(msgspec.Struct, gc=False):
    """What `Aggregate.apply` may know of an event."""

    data: Any
    version: int
    event_id: str
    actor_id: str | None
    occurred_at: datetime
    created_at: datetime


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise UnrecordedWrite


class StateQuerySet(models.QuerySet[A]):
    update = delete = bulk_create = bulk_update = _update = _raw_delete = _insert = _refuse


class Aggregate(models.Model):
    """A row of state that follows from its events, and that only the recorder and replay write.

    Any table may be emptied and rebuilt, so give it no foreign key or unique constraint in the database.
    """

    aggregate_type: ClassVar[str]
    # Built-in roles that may read it and its events, besides auditors and owners.
    readers: ClassVar[tuple[str, ...]] = ()
    # Columns that hold somebody's text. Job results never quote them.
    personal_fields: ClassVar[tuple[str, ...]] = ()
    # Whether it configures this installation, so that an import from another ledger leaves it out.
    is_setting: ClassVar[bool] = False

    id = models.TextField(primary_key=True)
    version = models.IntegerField(default=0)
    # When its first and its latest event occurred.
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
        return {name: getattr(self, name) for name in names if name not in BOOKKEEPING}

    @classmethod
    def after_store(cls, states: list[Self]) -> None:
        """Bring what mirrors these rows up to date, in the transaction that wrote or replayed them."""

    def advance(self, event: Fact) -> None:
        if event.version == 1:
            self.created_at = event.occurred_at
        self.version = event.version
        self.updated_at = event.occurred_at
        self.apply(event)

    save = save_base = delete = _refuse


def _register(sender: type[models.Model], **kwargs: Any) -> None:
    if issubclass(sender, Aggregate) and not sender._meta.proxy:
        options = sender._meta
        name = f"{options.app_label}.view_{options.model_name}"
        access.permission(name, f"Read {options.verbose_name_plural}", roles=sender.readers, reads_only=True)
        registry.aggregate(sender.aggregate_type, read_permission=name, model=sender)


models.signals.class_prepared.connect(_register)
