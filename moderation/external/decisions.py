"""A decision as the platform tells it, and what makes one valid. Nothing here touches the database."""

from datetime import MAXYEAR, UTC, datetime, timedelta
from hashlib import sha256
from typing import Any, Self
from uuid import UUID

import msgspec

from ledger.errors import Invalid
from ledger.formats import times
from ledger.formats.ids import check_text, checked_id, checked_member_id
from ledger.identity.events import USER
from ledger.runtime import context
from moderation.models import Action, Suspension
from moderation.queries import targets
from moderation.services import actions

SUSPEND = "suspend"
ACTIONS = (*Action.Kind.values, SUSPEND, Action.UNSUSPEND)
CHARACTERS = {"reason": 10_000, "decided_by": 200, "rule": 100}
# How far the platform's clock may be ahead of ours.
CLOCK_SKEW = timedelta(minutes=5)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class ExternalDecision(msgspec.Struct, frozen=True, kw_only=True):
    external_id: str
    action: str
    target_type: str
    target_id: str
    decided_at: datetime
    ends_at: datetime | None = None
    decided_by: str | None = None
    reason: str | None = None
    rule: str | None = None
    # The member whom it concerns, if that is not to be taken from the target.
    user_id: str | None = None

    @classmethod
    def of(cls, state: Action | Suspension) -> Self:
        """As it was recorded."""
        shared: dict[str, Any] = {
            "external_id": state.external_id,
            "decided_at": state.external_decided_at,
            "decided_by": state.external_decided_by,
            "reason": state.reason,
            "rule": state.rule or None,
            "user_id": state.user_id,
        }
        if isinstance(state, Suspension):
            return cls(action=SUSPEND, target_type=USER, target_id=state.user_id, ends_at=state.valid_to, **shared)
        return cls(action=state.action, target_type=state.target_type, target_id=state.target_id, **shared)

    @property
    def target(self) -> targets.Name:
        return self.target_type, self.target_id

    def aggregate_id(self) -> str:
        """A UUIDv7 of the decision's own time, since lists of decisions are in the order of their ids."""
        millis = (self.decided_at - EPOCH) // timedelta(milliseconds=1)
        bits = int.from_bytes(sha256(self.external_id.encode()).digest()[:10])
        return str(UUID(int=millis << 80 | 7 << 76 | bits >> 68 << 64 | 2 << 62 | bits % 2**62))

    def checked(self) -> Self:
        """With ids as text, times in UTC, and blank text or an end in the year 9999 as None. Raises `Invalid`."""
        self._check_action()
        check_target = checked_member_id if self.target_type == USER else checked_id
        end = None if self.ends_at is None else times.moment(self.ends_at, "ends_at")
        tidy = msgspec.structs.replace(
            self,
            external_id=checked_id(self.external_id, "external_id"),
            target_id=check_target(self.target_id, "target_id"),
            user_id=None if self.user_id is None else checked_member_id(self.user_id, "user_id"),
            decided_at=times.moment(self.decided_at, "decided_at"),
            ends_at=end if end and end.year < MAXYEAR else None,
            **{name: _text(getattr(self, name), name) for name in CHARACTERS},
        )
        if tidy.target_type == USER and tidy.user_id not in (None, tidy.target_id):
            raise Invalid("Must be the same as target_id, when the target is a user.", field="user_id")
        tidy._check_times()
        return tidy

    def _check_action(self) -> None:
        if self.action not in ACTIONS:
            raise Invalid(f"Must be one of: {', '.join(ACTIONS)}.", field="action")
        if not isinstance(self.target_type, str) or self.target_type not in targets.CONTENTS:
            raise Invalid(f"Must be one of: {', '.join(targets.CONTENTS)}.", field="target_type")
        if self.action in Action.Kind.values:
            actions.check_applies(self.action, self.target_type)
        elif self.target_type != USER:
            raise Invalid(f"You can {self.action} only a {USER}.", field="target_type")

    def _check_times(self) -> None:
        if self.decided_at <= EPOCH:
            raise Invalid("Must be after 1 January 1970.", field="decided_at")
        if self.decided_at > context.now() + CLOCK_SKEW:
            raise Invalid("Is in the future.", field="decided_at")
        if self.ends_at and self.action != SUSPEND:
            raise Invalid("Only a suspension has an end. Send a restore or an unlock of its own.", field="ends_at")
        if self.ends_at and self.ends_at < self.decided_at:
            raise Invalid("Must not be before decided_at.", field="ends_at")


FIELDS = ExternalDecision.__struct_fields__
REQUIRED = tuple(field.name for field in msgspec.structs.fields(ExternalDecision) if field.required)


def _text(value: object, field: str) -> str | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise Invalid("Must be text.", field=field)
    if len(text := str(value).strip()) > CHARACTERS[field]:
        raise Invalid(f"Holds at most {CHARACTERS[field]:,} characters.", field=field)
    check_text(text, field)
    return text or None
