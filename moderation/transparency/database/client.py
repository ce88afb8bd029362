"""The Transparency Database's API, over the guarded client. Any trouble is a `Refused`, which delivery retries."""

import json
from http import HTTPStatus
from typing import Any

from ledger.delivery.http.addresses import Url
from ledger.delivery.http.client import Connection, seconds_from
from ledger.delivery.retries import Refused
from ledger.formats import limits

STATEMENTS_AT_ONCE = 100
# While delivery rests, the backlog stays in batches.
REST_SECONDS = 10
CAUSE_CHARACTERS = 1000
Statement = dict[str, Any]


class Trouble(Refused):
    def __init__(self, reason: str, retry_after: float = 0) -> None:
        super().__init__(reason, retry_after=retry_after or REST_SECONDS)


class TokenRefused(Trouble):
    def __init__(self) -> None:
        super().__init__(
            "The database refused the token. It is wrong, or a newer one has cancelled it.", retry_after=300
        )


class Client:
    def __init__(self, url: str, token: str) -> None:
        address = Url.parse(url)
        self._connection, self._root = Connection(address), f"{address.target.rstrip('/')}/api/v1/"
        self._headers = {"Authorization": f"Bearer {token}"} | dict.fromkeys(
            ("Accept", "Content-Type"), "application/json"
        )

    def submit(self, statements: list[Statement]) -> dict[str, str]:
        """Send up to 100. Gives the cause of each refusal by puid: the database then has all the others."""
        causes: dict[str, str] = {}
        # A call is all or nothing, so it is made again without those that stood in its way.
        while statements:
            status, answer = self._ask("POST", "statements", {"statements": statements})
            if status == HTTPStatus.CREATED and isinstance(answer.get("statements"), list):
                break
            errors = answer.get("errors")
            if status != HTTPStatus.UNPROCESSABLE_ENTITY or not isinstance(errors, dict):
                raise _unexpected(status)
            used, rest = errors.get("existing_puids"), []
            for index, statement in enumerate(statements):
                if invalid := errors.get(f"statement_{index}"):
                    causes[statement["puid"]] = _in_words(invalid)
                elif not (isinstance(used, list) and statement["puid"] in used):
                    rest.append(statement)
                elif not self.has(statement["puid"]):
                    # It says the same of a puid that an unfinished call has locked, and that call may yet fail.
                    raise Trouble("The database is still busy with an earlier call for the same statement.")
            if len(rest) == len(statements):
                raise _unexpected(status)
            statements = rest
        return causes

    def has(self, puid: str) -> bool:
        status, answer = self._ask("GET", f"statement/existing-puid/{puid}")
        # Its 302 means "found". A real redirect, or another site's 404, does not name the puid.
        if status not in (HTTPStatus.FOUND, HTTPStatus.NOT_FOUND) or answer.get("puid") != puid:
            raise _unexpected(status)
        return status == HTTPStatus.FOUND

    def close(self) -> None:
        self._connection.close()

    def _ask(self, method: str, path: str, body: Any = None) -> tuple[int, dict[str, Any]]:
        message = self._headers, json.dumps(body).encode() if body else b""
        try:
            status, headers, content = self._connection.request(
                method, self._root + path, lambda: message, most_bytes=16 * limits.MIB
            )
        except Refused as refusal:
            raise Trouble(f"The database was not reached. {refusal}") from None
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise TokenRefused
        if status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            wait = seconds_from(headers.get("Retry-After", "").strip())
            raise Trouble(f"The database is busy or down. It answered {status}.", wait)
        try:
            answer = json.loads(content)
        except (ValueError, RecursionError):
            answer = None
        return status, answer if isinstance(answer, dict) else {}


def _unexpected(status: int) -> Trouble:
    return Trouble(f"The answer, with the status {status}, is not one that the database gives. Check the address.")


def _in_words(errors: Any) -> str:
    fields = errors if isinstance(errors, dict) else {"statement": errors}
    said = " ".join(
        f"{name}: {' '.join(map(str, texts)) if isinstance(texts, list) else texts}" for name, texts in fields.items()
    )
    return "".join(filter(str.isprintable, said))[:CAUSE_CHARACTERS]
