"""The calls of Synapse's API that both reading and enforcing make."""

import json
from contextlib import suppress
from functools import cached_property

from moderation.connectors.session import Json, Parameters, Response, Session, segment

CLIENT, ADMIN = "/_matrix/client/v3", "/_synapse/admin/v1"
USERS = "/_synapse/admin/v2/users"
# Synapse lists the reports of events and of users apart.
REPORTED = ("event", "user")


def error_code(response: Response) -> str | None:
    with suppress(ValueError, KeyError, TypeError):
        return json.loads(response.body)["errcode"]
    return None


def room_path(room_id: str, api: str = ADMIN) -> str:
    return f"{api}/rooms/{segment(room_id)}"


def flag_id(reported: str, report: Json) -> str:
    """It has the time, since after a restart Synapse gives the numbers of deleted reports again."""
    return f"{reported}-{report['id']}-{report['received_ts']}"


def report_path(flag: str) -> str:
    reported, number, _ = flag.split("-")
    return f"{ADMIN}/{reported}_reports/{number}"


class Synapse:
    def __init__(self, http: Session) -> None:
        self.http = http

    @cached_property
    def own_id(self) -> str:
        return self.http.get(f"{CLIENT}/account/whoami")["user_id"]

    def is_local(self, user_id: str | None) -> bool:
        return (user_id or "").partition(":")[2] == self.own_id.partition(":")[2]

    def find(self, path: str, query: Parameters | None = None) -> Json | None:
        """None if Synapse says that it is gone. A proxy's 404 says no such thing."""
        response = self.http.request("GET", path, query=query, allow=[404])
        if response.status != 404:
            return response.json()
        if error_code(response) != "M_NOT_FOUND":
            raise self.http.trouble(response)
        return None

    def user(self, user_id: str) -> Json | None:
        return self.find(f"{USERS}/{segment(user_id)}")

    def room(self, room_id: str) -> Json | None:
        return self.find(room_path(room_id))

    def context(self, room_id: str, event_id: str) -> Json | None:
        """An `event` with its latest edit, and the room's `state` at that time."""
        query = {"limit": 0, "filter": json.dumps({"lazy_load_members": True})}
        return self.find(f"{room_path(room_id)}/context/{segment(event_id)}", query)

    def power_levels(self, room_id: str) -> Json | None:
        """The event that sets them."""
        state = self.find(f"{room_path(room_id)}/state", {"type": "m.room.power_levels"}) or {"state": []}
        return next(
            (one for one in state["state"] if (one["type"], one["state_key"]) == ("m.room.power_levels", "")), None
        )

    def report(self, flag: str) -> Json | None:
        report = self.find(report_path(flag))
        return report if report and flag_id(flag.partition("-")[0], report) == flag else None
