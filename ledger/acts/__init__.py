"""An `Act` declares one thing that staff or the platform can do. Its REST route, schema and form are made from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ledger.access import Principal
from ledger.acts.inputs import Input


@dataclass(frozen=True)
class Act:
    # Over REST, `POST {id}/{name}/`. One with no subject is the collection's `POST`.
    name: str
    label: str
    permission: str
    # Takes the input's fields by name, and gives what it made or changed.
    service: Callable[..., Any]
    input: type[Input] = Input
    # The service's parameter for the id of what it acts on.
    subject: str | None = None
    # Whether the service takes the caller, as `by`.
    by_caller: bool = False
    status: int = 200
    # For the form and the schema.
    explanation: str = ""
    # The rest is for the admin. `asks` has the input's fields that the form shows, if not all, in their order.
    asks: tuple[str, ...] | None = None
    # Or a function of what was made or changed, which says what came of it.
    done: str | Callable[[Any], str] = "Done."
    when: Callable[[Any], bool] = lambda state: True
    dangerous: bool = False

    def arguments(self, caller: Principal, subject_id: str | None) -> dict[str, Any]:
        """The service's arguments that do not come from the input: the caller and the subject's id."""
        return ({"by": caller} if self.by_caller else {}) | ({self.subject: subject_id} if self.subject else {})
