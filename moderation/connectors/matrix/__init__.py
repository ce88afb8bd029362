"""A Matrix homeserver that runs Synapse, by its admin API. It has no webhooks, so polling brings everything."""

from collections.abc import Iterable
from functools import cached_property

from moderation.connectors.interface import Cursor, Instruction, Outcome, Page, Platform, platform
from moderation.connectors.matrix.enforcer import Enforcer
from moderation.connectors.matrix.reader import Reader
from moderation.connectors.matrix.synapse import ADMIN, CLIENT, USERS, Synapse, error_code
from moderation.connectors.records import Record, Ref
from moderation.member_pages.messages import Letter


@platform
class Matrix(Platform):
    name = "matrix"
    title = "Matrix (Synapse)"
    probe = f"{USERS}?limit=1"
    key_steps = (
        "Make a server admin's account for ModLedger alone: register_new_matrix_user --admin.",
        "Log in as it with POST /_matrix/client/v3/login, and copy the access_token. Logging out revokes it.",
        "Give an address at which both /_matrix and /_synapse/admin answer. Proxies often block the second.",
        "For statements to reach members, turn on server_notices in homeserver.yaml, with auto_join: true.",
    )
    cautions = {
        "hide": "Hiding a message redacts it, which cannot be undone.",
        "warn": "A warning is a server notice, which cannot be taken back.",
        "close_flag": "Deciding a case deletes its reports from Synapse, which cannot be undone. They stay here.",
        "anonymise": "Synapse deactivates the account and erases its profile, which cannot be undone. "
        "Its Matrix ID stays on its messages, and those who could read them still can.",
    }
    poll_seconds = 20

    @cached_property
    def _synapse(self) -> Synapse:
        return Synapse(self.http)

    def check(self) -> list[str]:
        self.http.get(f"{CLIENT}/account/whoami")
        if self.http.request("GET", f"{ADMIN}/server_version", allow=(403, 404)).status >= 400:
            return ["Synapse's admin API does not answer at this address. Let /_synapse/admin through the proxy."]
        answer = self.http.request("GET", f"{ADMIN}/fetch_event/$none", allow=(403, 404))
        if error_code(answer) == "M_FORBIDDEN":
            return ["The token's account is not a server admin."]
        return [] if error_code(answer) == "M_NOT_FOUND" else ["This Synapse is too old: it lacks fetch_event."]

    def fetch(self, target: Ref) -> Iterable[Record]:
        return Reader(self._synapse, self.site).fetch(target)

    def backfill(self, cursor: Cursor) -> Page:
        return Reader(self._synapse, self.site).backfill(cursor)

    def poll(self, cursor: Cursor) -> Page:
        return Reader(self._synapse, self.site).poll(cursor)

    def enforce(self, instruction: Instruction) -> Outcome:
        return Enforcer(self._synapse).enforce(instruction)

    def tell(self, member_id: str, letter: Letter) -> None:
        Enforcer(self._synapse).send_notice(member_id, f"{letter.subject}\n\n{letter.text}", letter.id)
