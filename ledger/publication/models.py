from typing import Self

from django.db import models
from msgspec.structs import asdict

from ledger import access, entities
from ledger.aggregates import Aggregate, Fact
from ledger.publication import events


class Publication(Aggregate):
    """What is open to people with no login. There is one, and all of it is off at first."""

    ID = "site"
    aggregate_type = events.PUBLICATION
    readers = (access.PLATFORM, access.OPERATOR)
    is_setting = True

    notices = models.BooleanField("the notice form is public", default=False)
    log = models.BooleanField("the log is public", default=False)

    def __str__(self) -> str:
        return "What is public"

    @classmethod
    def current(cls) -> Self:
        return entities.find(cls, cls.ID) or cls(id=cls.ID)

    def apply(self, event: Fact) -> None:
        for name, value in asdict(event.data).items():
            if value is not None:
                setattr(self, name, value)
