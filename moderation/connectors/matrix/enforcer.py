"""Carrying out decisions on Synapse."""

from collections.abc import Callable
from contextlib import suppress

from moderation.connectors.interface import AlreadySo, Instruction, Manual, Outcome
from moderation.connectors.matrix import translator
from moderation.connectors.matrix.synapse import ADMIN, CLIENT, USERS, Synapse, report_path, room_path
from moderation.connectors.records import FLAG, ITEM, THREAD
from moderation.connectors.session import Json, Rejected, segment

# The level that clients call Moderator.
MODERATOR = 50


class Enforcer:
    def __init__(self, synapse: Synapse) -> None:
        self._synapse, self._http = synapse, synapse.http

    def enforce(self, instruction: Instruction) -> Outcome:
        if instruction.target.type == FLAG:
            # Synapse cannot mark a report as handled.
            if self._synapse.report(instruction.target.id):
                self._http.request("DELETE", report_path(instruction.target.id))
            return None
        if instruction.target.type == ITEM:
            return self._on_message(instruction)
        return self._on_room(instruction) if instruction.target.type == THREAD else self._on_user(instruction)

    def _on_message(self, instruction: Instruction) -> Manual | None:
        room_id = instruction.parent.id if instruction.parent else ""
        context = self._synapse.context(room_id, instruction.target.id)
        is_gone = context is None or translator.redaction_of(context["event"])
        if instruction.kind == "restore":
            return Manual("Matrix cannot bring back a redacted message. Tell its author.") if is_gone else None
        return None if is_gone else self._with_power(room_id, lambda: self._redact(instruction, room_id))

    def _redact(self, instruction: Instruction, room_id: str) -> None:
        """Each edit is an event with a text of its own. They go first, since nothing lists them afterwards."""
        path = f"{room_path(room_id, '/_matrix/client/v1')}/relations/{segment(instruction.target.id)}/m.replace"
        # Everyone in the room can read the reason, so it is not the statement.
        body = {"reason": "Removed by the moderators.", translator.OURS: instruction.id}
        edits, query = [], {"limit": 100}
        while page := self._synapse.find(path, query):
            edits += [edit["event_id"] for edit in page["chunk"]]
            if not page.get("next_batch"):
                break
            query |= {"from": page["next_batch"]}
        for event_id in map(segment, [*edits, instruction.target.id]):
            self._http.request(
                "PUT", f"{room_path(room_id, CLIENT)}/redact/{event_id}/{instruction.id}.{event_id}", json=body
            )

    def _on_room(self, instruction: Instruction) -> Manual | None:
        room_id = instruction.target.id
        if instruction.kind == "hide":
            return Manual("Matrix cannot hide a room. Take it out of the directory, or shut it down in Synapse.")
        if instruction.kind == "restore":
            return Manual("Undo by hand whatever was done to hide the room.")
        locks = instruction.kind == "lock"
        if translator.is_locked(self._levels(room_id)) == locks:
            return None
        return self._with_power(room_id, lambda: self._set_lock(room_id, locks))

    def _levels(self, room_id: str) -> Json:
        event = self._synapse.power_levels(room_id)
        return event["content"] if event else {}

    def _set_lock(self, room_id: str, locks: bool) -> None:
        levels = self._levels(room_id)
        ordinary = translator.level(levels, "users_default") or 0
        levels["events_default"] = needed = max(MODERATOR, ordinary + 1) if locks else ordinary
        if translator.level(levels, "events", "m.room.message") is not None:
            levels["events"]["m.room.message"] = needed
        self._http.request("PUT", f"{room_path(room_id, CLIENT)}/state/m.room.power_levels/", json=levels)

    def _with_power(self, room_id: str, act: Callable[[], None]) -> Manual | None:
        """A server admin has no power in a room. Ours takes it in this server's public rooms, and in no others."""
        try:
            act()
            return None
        except Rejected as refusal:
            if refusal.status != 403:
                raise
        room = self._synapse.room(room_id)
        if not (room and room["join_rules"] == "public" and self._synapse.is_local(room["creator"])):
            return Manual("ModLedger's account has no power in this room. Ask one of the room's own moderators.")
        self._http.request("POST", f"{room_path(room_id)}/make_room_admin", json={})
        self._http.request("POST", f"{CLIENT}/join/{segment(room_id)}", json={})
        act()
        return None

    def _on_user(self, instruction: Instruction) -> Outcome:
        user_id = instruction.target.id
        if not self._synapse.is_local(user_id):
            return Manual(
                "The account is on another server. Ban or unban it in your rooms, or write to that server's admins.",
                translator.link(user_id),
            )
        user = self._http.get(f"{USERS}/{segment(user_id)}")
        match instruction.kind:
            case "hide" | "restore":
                return Manual("Matrix cannot hide a profile. Change its display name with Synapse's admin API.")
            case "warn" if instruction.again:
                return Manual("The warning may have been sent. Ask the member before you retry.")
            case "warn":
                self._send_notice(instruction)
            case "suspend":
                return self._suspend(instruction, user["suspended"] or user["locked"])
            case "unsuspend" if instruction.lifts == "any" and user["suspended"] and user["locked"]:
                return Manual("The account is both suspended and locked in Synapse. Undo whichever should end.")
            case "unsuspend" if instruction.lifts != "nothing" and user["suspended"]:
                self._set_suspended(user_id, False)
            case "unsuspend" if instruction.lifts == "any" and user["locked"]:
                self._http.request("PUT", f"{USERS}/{segment(user_id)}", json={"locked": False})
            case "anonymise" if not user["erased"]:
                self._http.request("POST", f"{ADMIN}/deactivate/{segment(user_id)}", json={"erase": True})
        return None

    def _suspend(self, instruction: Instruction, is_in_force: bool) -> Outcome:
        # A suspended member cannot join the room of notices, so the statement goes first, if it can.
        if instruction.statement and not instruction.again:
            with suppress(Rejected):
                self._send_notice(instruction)
        if not is_in_force:
            self._set_suspended(instruction.target.id, True)
        if instruction.statement and instruction.again and (instruction.overlaps or not is_in_force):
            return Manual("The member is suspended, but may lack the statement. Ask them before you retry.")
        return AlreadySo() if is_in_force else None

    def _send_notice(self, instruction: Instruction) -> None:
        self.send_notice(instruction.target.id, instruction.statement or "You were warned.", instruction.id)

    def send_notice(self, user_id: str, text: str, reference: str) -> None:
        content = {"msgtype": "m.text", "body": text, translator.OURS: reference}
        self._http.request("POST", f"{ADMIN}/send_server_notice", json={"user_id": user_id, "content": content})

    def _set_suspended(self, user_id: str, suspend: bool) -> None:
        self._http.request("PUT", f"{ADMIN}/suspend/{segment(user_id)}", json={"suspend": suspend})
