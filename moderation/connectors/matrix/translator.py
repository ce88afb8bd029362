"""Synapse's users, rooms and events as records. An event's content is whatever its sender chose, of any shape."""

import json
import re
from datetime import UTC, datetime
from time import time
from typing import Any
from urllib.parse import quote

from msgspec import UNSET

from moderation.connectors.markup import text_of
from moderation.connectors.records import THREAD, Deletion, Item, Member, Record, Ref, Restriction, Thread, Warned
from moderation.connectors.session import Json

MESSAGES = ("m.room.message", "m.sticker")
KINDS = dict.fromkeys(MESSAGES, "message") | {"m.room.encrypted": "encrypted message"}
# The key in the content of the events that we send.
OURS = "org.modledger.enforcement"


def link(*ids: str) -> str:
    return f"https://matrix.to/#/{'/'.join(quote(one, safe='') for one in ids)}"


def moment(milliseconds: float) -> datetime:
    """Another server may give any number."""
    return datetime.fromtimestamp(min(max(milliseconds / 1000, 0), time()), UTC)


def text_at(value: Any, *keys: str) -> str:
    found = _at(value, *keys)
    return found if isinstance(found, str) else ""


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def stranger(user_id: str) -> Member:
    """A member of whom we have only the id."""
    return Member(id=user_id, username=user_id, url=link(user_id))


def of_user(user: Json) -> list[Record]:
    member = stranger(user["name"])
    member.created_at = moment(user["creation_ts"] * 1000)
    if user["deactivated"]:
        return [member, Deletion(member.ref)]
    member.display_name = user["displayname"]
    member.email = next((one["address"] for one in user["threepids"] if one["medium"] == "email"), UNSET)
    return [member, Restriction(member.ref, "suspend", bool(user["suspended"] or user["locked"]))]


def is_public(room: Json) -> bool:
    return room["join_rules"] == "public" and not room["encryption"]


def closes_room(event: Json) -> bool | None:
    """Whether the room takes an invitation from this event on, or None if the event is about something else."""
    if (event["type"], event.get("state_key")) == ("m.room.join_rules", ""):
        return text_at(event["content"], "join_rule") != "public"
    return None


def of_room(room: Json, power_levels: Json | None) -> list[Record]:
    room_id = room["room_id"]
    title = room["name"] or room["canonical_alias"] or "Unnamed room"
    thread = Thread(id=room_id, title=title, url=link(room_id), author_id=room["creator"] or None)
    thread.private = not is_public(room)
    lock = Restriction(thread.ref, "lock", is_locked(_at(power_levels, "content")))
    if power_levels and lock.in_force != is_locked(_at(power_levels, "unsigned", "prev_content")):
        lock.at, lock.by = moment(power_levels["origin_server_ts"]), power_levels["sender"]
    return [thread, lock]


def level(levels: Json | None, *keys: str) -> int | None:
    """Old versions of rooms allow a number in quotes."""
    found = _at(levels, *keys)
    try:
        return int(found)
    except (TypeError, ValueError, OverflowError):
        return None


def is_locked(levels: Json | None) -> bool:
    """Whether an ordinary member may not write."""
    needed = level(levels, "events", "m.room.message")
    return ((level(levels, "events_default") or 0) if needed is None else needed) > (
        level(levels, "users_default") or 0
    )


def edited_id(event: Json) -> str:
    """The id of the message that this event is an edit of, if it is one."""
    relation = event["content"].get("m.relates_to")
    return _event_id(text_at(relation, "event_id")) if text_at(relation, "rel_type") == "m.replace" else ""


def redacted_id(event: Json) -> str:
    if event["type"] != "m.room.redaction":
        return ""
    return _event_id(text_at(event, "redacts") or text_at(event["content"], "redacts"))


def _event_id(text: str) -> str:
    return text if re.fullmatch(r"\$[!-~]{1,254}", text) else ""


def redaction_of(event: Json) -> Json | None:
    return _at(event, "unsigned", "redacted_because")


def of_event(event: Json, *, private: bool, own_id: str) -> list[Record]:
    edit, redaction = _at(event, "unsigned", "m.relations", "m.replace"), redaction_of(event)
    new_content = _at(edit, "content", "m.new_content")
    latest, content = (edit, new_content) if isinstance(new_content, dict) else (event, event["content"])
    item = Item(
        id=event["event_id"],
        kind=KINDS.get(event["type"], "event"),
        created_at=moment(event["origin_server_ts"]),
        edited_at=moment(max(latest["origin_server_ts"], event["origin_server_ts"])),
        url=link(event["room_id"], event["event_id"]),
        author_id=event["sender"],
        private=private,
        fields=None if redaction else _fields(event["type"], content),
        parent=Ref(THREAD, event["room_id"]),
    )
    if not redaction:
        return [item]
    at, by = moment(redaction["origin_server_ts"]), redaction["sender"]
    deletion = Deletion(item.ref, at=at, by_moderator=by != event["sender"], for_good=True)
    # We redact a message's edits with it, and a redacted edit looks like any other message.
    if by == own_id and OURS in redaction["content"]:
        return [deletion]
    hide = Restriction(item.ref, "hide", True, at, reason=text_at(redaction["content"], "reason") or None, by=by)
    return [item, deletion, hide] if deletion.by_moderator else [item, deletion]


def _fields(event_type: str, content: Json) -> dict[str, str]:
    if event_type not in MESSAGES:
        return {} if event_type in KINDS else {"type": event_type, "content": json.dumps(content, ensure_ascii=False)}
    text, formatted = text_at(content, "body"), text_of(text_at(content, "formatted_body"))
    # Clients show the formatted text, which need not say what the plain one does.
    more = {"formatted": formatted if formatted != text else "", "file": text_at(content, "url")}
    return {"text": text} | {name: value for name, value in more.items() if value}


def of_ban(event: Json) -> list[Warned]:
    """The ledger's suspensions cover the whole community, so a ban from one room counts as a warning."""
    if event["type"] != "m.room.member" or "state_key" not in event:
        return []
    if text_at(event["content"], "membership") != "ban":
        return []
    reason = f"Banned from the room {event['room_id']}. {text_at(event['content'], 'reason')}".strip()
    return [Warned(event["event_id"], event["state_key"], moment(event["origin_server_ts"]), reason, event["sender"])]
