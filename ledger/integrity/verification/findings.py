"""The kinds of damage."""

from typing import Any, Literal

from ledger.formats.envelope import StoredEvent

Kind = Literal["altered", "deleted", "truncated", "reordered", "rewritten", "inserted", "bad_signature", "missing_key"]


class Finding(Exception):
    def __init__(self, kind: Kind, message: str, *, event_id: str | None = None, position: int | None = None) -> None:
        super().__init__(message)
        self.kind, self.message, self.event_id, self.position = kind, message, event_id, position

    @classmethod
    def about(cls, event: StoredEvent, kind: Kind, message: str) -> "Finding":
        return cls(kind, message, event_id=event.event_id, position=event.position)

    def document(self) -> dict[str, Any]:
        return {"kind": self.kind, "event_id": self.event_id, "position": self.position, "message": self.message}


def in_words(damage: dict[str, Any]) -> str:
    event = f"event {damage['event_id']}" if damage["event_id"] else ""
    position = f"position {damage['position']}" if damage["position"] is not None else ""
    where = " at ".join(filter(None, [event, position]))
    return ": ".join(filter(None, [damage["kind"], where, damage["message"]]))
