"""What apps register so that staff are reminded of their deadlines."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import QuerySet

from ledger.runtime.hooks import Registry


class Deadline(NamedTuple):
    # As in "An erasure request is due soon".
    what: str
    # The aggregates that are still open. They have a `due_at`.
    open: Callable[[], QuerySet[Any]]
    # How long before it staff are reminded.
    warning: timedelta
    # Whoever holds it is reminded.
    permission: str


kinds: Registry[Deadline] = Registry("kind of deadline")
