"""Reading from Synapse: one thing, all of its history, or what is new."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cached_property, partial

from moderation.connectors.interface import Cursor, Page, Site
from moderation.connectors.matrix import translator
from moderation.connectors.matrix.synapse import ADMIN, CLIENT, REPORTED, USERS, Synapse, flag_id, room_path
from moderation.connectors.passes import Stage, compare_flags, next_page
from moderation.connectors.records import FLAG, ITEM, THREAD, USER, Deletion, Fetch, Flag, FlagClosed, Record, Ref
from moderation.connectors.session import Json, segment

EVENTS_AT_ONCE, USERS_AT_ONCE, ROOMS_AT_ONCE, REPORTS_AT_ONCE = 100, 20, 200, 500
# Lists page by offset, so each deleted room moves the others up. A page starts this much earlier to find its place.
ROOMS_OVERLAP = 20
ABOUT_ROOM = ("m.room.create", "m.room.name", "m.room.canonical_alias", "m.room.power_levels", "m.room.join_rules")
FILTER = json.dumps({"types": [*translator.MESSAGES, *ABOUT_ROOM, "m.room.redaction", "m.room.member"]})


class Reader:
    def __init__(self, synapse: Synapse, site: Site) -> None:
        self._synapse, self._http, self._site = synapse, synapse.http, site

    def fetch(self, target: Ref) -> list[Record]:
        if target.type == USER:
            return self._user(target.id)
        if target.type == THREAD:
            room = self._synapse.room(target.id)
            return self._room(room) if room else [Deletion(target)]
        return self._flag(target.id) if target.type == FLAG else self._message(target.id)

    def backfill(self, cursor: Cursor) -> Page:
        rooms = partial(self._rooms, start=lambda room_id: "", is_history=True)
        return next_page(cursor, [Stage("reports", self._reports), Stage("users", self._users), Stage("rooms", rooms)])

    def poll(self, cursor: Cursor) -> Page:
        stages = [
            Stage("reports", self._reports),
            Stage("new_users", self._new_users),
            Stage("rooms", self._rooms_again),
            Stage("users", self._users, most_pages=1),
        ]
        return next_page(cursor, stages)

    def _user(self, user_id: str) -> list[Record]:
        user = self._synapse.user(user_id) if self._synapse.is_local(user_id) else None
        return translator.of_user(user) if user else [translator.stranger(user_id)]

    def _user_ids(self, offset: int, direction: str) -> list[str]:
        everyone = {"guests": "false", "deactivated": "true", "locked": "true"}
        page = {"order_by": "creation_ts", "dir": direction, "from": offset, "limit": USERS_AT_ONCE}
        return [user["name"] for user in self._http.get(USERS, everyone | page)["users"]]

    def _users(self, cursor: Cursor) -> Page:
        """The list does not say who is suspended, so each is looked up."""
        ids = self._user_ids(offset := cursor.get("offset", 0), "f")
        more = len(ids) == USERS_AT_ONCE
        return Page([one for each in ids for one in self._user(each)], {"offset": (offset + len(ids)) * more}, more)

    def _new_users(self, cursor: Cursor) -> Page:
        ids = self._user_ids(0, "b")
        found = [one for each in ids if each not in cursor.get("seen", ()) for one in self._user(each)]
        return Page(found, {"seen": ids}, False)

    def _reports(self, cursor: Cursor) -> Page:
        opened, missing, cursor = compare_flags(self._site, cursor, list(self._flag_ids()))
        return Page([Fetch(Ref(FLAG, one)) for one in opened + missing], cursor, False)

    def _flag_ids(self) -> Iterator[str]:
        for reported in REPORTED:
            offset: int | None = 0
            while offset is not None:
                query = {"dir": "f", "from": offset, "limit": REPORTS_AT_ONCE}
                # An older Synapse has no list of reported users.
                read = self._http.find if reported == "user" else self._http.get
                page = read(f"{ADMIN}/{reported}_reports", query) or {}
                yield from (flag_id(reported, report) for report in page.get(f"{reported}_reports", ()))
                offset = page.get("next_token")

    def _flag(self, flag: str) -> list[Record]:
        if not (report := self._synapse.report(flag)):
            return [FlagClosed(flag)]
        member = report.get("target_user_id") or report["sender"]
        target, evidence = Ref(USER, member), self._user(report["user_id"]) + self._user(member)
        if "event_id" in report and (room := self._synapse.room(report["room_id"])):
            context = self._synapse.context(room["room_id"], report["event_id"])
            # Clients report the edit that they show, and we keep edits with their message.
            if context and (edited := translator.edited_id(context["event"])):
                original = self._synapse.context(room["room_id"], edited)
                context = original if original and original["event"]["sender"] == member else context
            if context:
                target = Ref(ITEM, context["event"]["event_id"])
                evidence += self._room(room) + self._in_context(room, context)
        reason, at = translator.text_at(report, "reason"), translator.moment(report["received_ts"])
        return [Flag(id=flag, target=target, reporter_id=report["user_id"], at=at, reason=reason, evidence=evidence)]

    def _message(self, event_id: str) -> list[Record]:
        found = self._synapse.find(f"{ADMIN}/fetch_event/{segment(event_id)}")
        if not found or found["event"]["type"] not in translator.MESSAGES:
            return []
        room = self._synapse.room(found["event"]["room_id"])
        context = room and self._is_read(room) and self._synapse.context(room["room_id"], event_id)
        return self._in_context(room, context) if room and context else []

    def _in_context(self, room: Json, context: Json) -> list[Record]:
        private = not translator.is_public(room) or any(map(translator.closes_room, context["state"]))
        return translator.of_event(context["event"], private=private, own_id=self._synapse.own_id)

    def _room(self, room: Json) -> list[Record]:
        return translator.of_room(room, self._synapse.power_levels(room["room_id"]))

    @cached_property
    def _joined(self) -> set[str]:
        return set(self._http.get(f"{CLIENT}/joined_rooms")["joined_rooms"])

    def _is_read(self, room: Json) -> bool:
        """The server also has every public room of other communities that one of its members has joined."""
        if room["room_type"] or room["encryption"]:
            return False
        if not translator.is_public(room):
            return self._site.private_messages
        return self._synapse.is_local(room["creator"]) or room["room_id"] in self._joined

    def _rooms_again(self, cursor: Cursor) -> Page:
        """Each pass starts where the pass before the last began, since a new room takes a moment to be listed."""
        earlier, latest = cursor.get("began", [None, None])
        if "rooms" not in cursor:
            earlier, latest, since = latest, self._position(), earlier
        else:
            since = cursor["since"]
        page = self._rooms(cursor, start=lambda room_id: since or self._position_when_connected(room_id))
        return page._replace(cursor=(page.cursor if page.more else {}) | {"began": [earlier, latest], "since": since})

    def _position(self) -> str | None:
        """The server's place in the order in which it got events, which holds for every room.

        A room's own token has a depth too, and would pass over an event that another server delivers late.
        """
        for room in self._http.get(f"{ADMIN}/rooms", {"limit": 1})["rooms"]:
            page = self._http.get(f"{room_path(room['room_id'])}/messages", {"dir": "b", "limit": 1})
            return re.sub(r"^t\d+-", "s", page["start"])
        return None

    def _position_when_connected(self, room_id: str) -> str | None:
        query = {"ts": int(self._site.connected_at.timestamp() * 1000), "dir": "f"}
        first = self._synapse.find(f"{room_path(room_id)}/timestamp_to_event", query)
        context = first and self._synapse.context(room_id, first["event_id"])
        return context["start"] if context else None

    def _rooms(self, cursor: Cursor, start: Callable[[str], str | None], is_history: bool = False) -> Page:
        """A page of the list of rooms, then the events of each. `start` gives "" for all of them, or None for none."""
        if not cursor.get("rooms"):
            cursor = self._list_rooms(cursor)
            return Page([], cursor, bool(cursor["rooms"] or cursor["offset"]))
        room_id, *others = cursor["rooms"]
        found: list[Record] = []
        after, closed = cursor.get("after") or start(room_id), cursor.get("closed")
        if after is not None:
            query = {"dir": "f", "from": after or None, "limit": EVENTS_AT_ONCE, "filter": FILTER}
            page = self._http.get(f"{room_path(room_id)}/messages", query)
            after = page.get("end")
            if page["chunk"] and (room := self._synapse.room(room_id)):
                found, closed = self._events(room, page["chunk"], closed, is_history)
        cursor = cursor | (
            {"after": after, "closed": closed} if after else {"rooms": others, "after": None, "closed": None}
        )
        return Page(found, cursor, bool(cursor["rooms"] or cursor["offset"]))

    def _list_rooms(self, cursor: Cursor) -> Cursor:
        # Of the orders that Synapse offers, only this one never changes for a room.
        query = {"order_by": "creator", "from": max(cursor.get("offset", 0) - ROOMS_OVERLAP, 0), "limit": ROOMS_AT_ONCE}
        page = self._http.get(f"{ADMIN}/rooms", query)
        ids = [room["room_id"] for room in page["rooms"]]
        unread = page["rooms"][ids.index(cursor["last"]) + 1 :] if cursor.get("last") in ids else page["rooms"]
        rooms = [room["room_id"] for room in unread if self._is_read(room)]
        return {"rooms": rooms, "offset": page.get("next_batch", 0), "last": ids[-1] if ids else None}

    def _events(
        self, room: Json, events: list[Json], closed: bool | None, is_history: bool
    ) -> tuple[list[Record], bool]:
        """`closed` is whether the room took an invitation. What was said then stays private, whatever it is now."""
        found = self._room(room)
        if closed is None:
            context = self._synapse.context(room["room_id"], events[0]["event_id"])
            closed = any(map(translator.closes_room, context["state"])) if context else False
        for event in events:
            if (closes := translator.closes_room(event)) is not None:
                closed = closes
            private = closed or not translator.is_public(room)
            if changed := translator.edited_id(event) or translator.redacted_id(event):
                # Synapse knows which edit counts. In history, the message came with it already.
                found += [] if is_history else [Fetch(Ref(ITEM, changed))]
            elif event["type"] in translator.MESSAGES and not (private and translator.OURS in event["content"]):
                found += translator.of_event(event, private=private, own_id=self._synapse.own_id)
                if not private and not self._synapse.is_local(event["sender"]):
                    found.append(translator.stranger(event["sender"]))
            elif not private and self._synapse.is_local(event["sender"]):
                found += translator.of_ban(event)
        return found, closed
