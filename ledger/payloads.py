"""What an app declares its events' payloads with."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import msgspec


class Payload(msgspec.Struct):
    """The fields of one event type. Register it with `ledger.registry.event`."""

    # Whether gates read what it does to the state. If so, it is stored before the rest of its batch is judged.
    gates_read_it: ClassVar[bool] = False


@dataclass(frozen=True)
class Personal:
    """Marks a field as somebody's: `Annotated[str | None, Personal("author_user_id")]`.

    `of` names the payload's field, or else the aggregate's attribute, that holds the member's id. With no
    such member the data is the aggregate's own. The type allows None because that is how erased data reads;
    a new event must give a value unless the field has a default.
    """

    of: str | None = None


@dataclass(frozen=True)
class Identifier:
    of_member: bool = False


# At most 512 characters; an integer means its decimal text.
Id = Annotated[str, Identifier()]
OptionalId = Annotated[str | None, Identifier()]
# As an id, and the platform may not use the server's prefixes in it.
MemberId = Annotated[str, Identifier(of_member=True)]
OptionalMemberId = Annotated[str | None, Identifier(of_member=True)]


class Moderated(Payload):
    """What an action, or its reversal, did to some content. The reason is left out if its text is erased."""

    moderation_action_id: Id
    target_type: Id
    target_id: Id
    reason: Annotated[str | None, Personal("content_author")] = None
