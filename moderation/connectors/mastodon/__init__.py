"""Mastodon 4.3 or later, by its admin webhooks and its admin API."""

import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from http import HTTPStatus

from moderation.connectors.interface import Cursor, Instruction, Outcome, Page, Platform, has_signature, platform
from moderation.connectors.mastodon import api, translator
from moderation.connectors.mastodon.enforcer import Enforcer
from moderation.connectors.mastodon.reader import Reader
from moderation.connectors.records import Record, Ref
from moderation.connectors.session import Limited, Response, Trouble

SCOPES = (
    "read:accounts",
    "read:follows",
    "read:statuses",
    "admin:read:accounts",
    "admin:read:reports",
    "admin:write:accounts",
    "admin:write:reports",
)
# By their bits in a role's `permissions`.
PERMISSIONS = {1 << 4: "Manage Reports", 1 << 10: "Manage Users"}


@platform
class Mastodon(Platform):
    name = "mastodon"
    title = "Mastodon"
    probe = f"{api.ACCOUNTS}?limit=1"
    key_steps = (
        "Make an account for ModLedger alone, with a role that may Manage Reports and Manage Users.",
        "Log in as it, and open Preferences, Development, New application.",
        f"Tick these scopes: {', '.join(SCOPES)}.",
        "Submit, open the application, and copy “Your access token”.",
    )
    webhook_steps = (
        "As an administrator, open Administration, Webhooks, Add endpoint.",
        "Enter the address, tick every event, and leave the payload template empty.",
        "Save, and paste Mastodon's “Signing secret” here.",
    )
    makes_secret = True
    cautions = {
        "hide": "A status must be deleted on Mastodon by hand, which cannot be undone there. "
        "Hiding a profile limits the account, which also keeps its statuses from those who do not follow it.",
        "warn": "A warning cannot be taken back on Mastodon, except by the member's appeal there.",
        "suspend": "A local account is frozen, which can be undone. An account of another server is suspended, which "
        "cannot be fully undone: it loses its followers here, and Mastodon deletes its data after 30 days.",
        "anonymise": "Mastodon cannot anonymise an account. It can be deleted there by hand, which cannot be undone.",
    }

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self.http, self.site)

    def trouble(self, response: Response) -> Trouble:
        if response.status == HTTPStatus.TOO_MANY_REQUESTS:
            return Limited(api.seconds_to_reset(response))
        return super().trouble(response)

    def check(self) -> list[str]:
        granted = self.http.get("/api/v1/apps/verify_credentials").get("scopes")
        if granted is None:
            return ["ModLedger needs Mastodon 4.3 or later."]
        lacking = [scope for scope in SCOPES if not {scope, scope.rpartition(":")[0]} & set(granted)]
        if lacking:
            return [f"The token lacks the scope {scope}." for scope in lacking]
        held = int(self.http.get(api.ME)["role"]["permissions"])
        return [
            f"The token's account needs a role that may {name}." for bit, name in PERMISSIONS.items() if ~held & bit
        ]

    def is_signed(self, headers: Mapping[str, str], body: bytes, secret: str) -> bool:
        return has_signature(headers.get("X-Hub-Signature"), body, secret)

    def translate(self, headers: Mapping[str, str], body: bytes) -> Iterable[Record]:
        return translator.of_webhook(json.loads(body))

    def fetch(self, target: Ref) -> Iterable[Record]:
        return self._reader.fetch(target)

    def backfill(self, cursor: Cursor) -> Page:
        return self._reader.backfill(cursor)

    def poll(self, cursor: Cursor) -> Page:
        return self._reader.poll(cursor)

    def enforce(self, instruction: Instruction) -> Outcome:
        return Enforcer(self.http, self.site, self._reader).enforce(instruction)
