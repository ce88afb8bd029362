"""Requests to one platform's API, over the guarded client. Its key goes to the connection's own address only."""

import json as jsonlib
from collections.abc import Callable, Collection, Mapping
from email.message import Message
from http import HTTPStatus
from typing import Any, NamedTuple, Self
from urllib.parse import quote, urlencode

from ledger.delivery.http.addresses import Url
from ledger.delivery.http.client import Connection, seconds_from
from ledger.delivery.retries import LONGEST_SECONDS, Refused
from ledger.formats import limits

ANSWER_BYTES = 16 * limits.MIB
QUOTED_BYTES = 500
# A list as a value repeats its name. None leaves it out.
Parameters = Mapping[str, Any]
Json = dict[str, Any]
GONE = (404, 410)


class Response(NamedTuple):
    status: int
    headers: Message
    body: bytes

    def json(self) -> Any:
        try:
            return jsonlib.loads(self.body)
        except (ValueError, RecursionError):
            raise Down("Its answer was not JSON. Check the address.") from None


class Trouble(Exception):
    """A request did not succeed. The message is ModLedger's own, so it may be logged and stored."""

    # The seconds that the platform asked us to wait.
    retry_after: float = 0


class Down(Trouble):
    """The platform is out of reach or busy. Whatever was asked is asked again later."""

    def __init__(self, reason: str, *, retry_after: float = 0) -> None:
        super().__init__(f"The platform is not answering. {reason}")
        self.reason, self.retry_after = reason, min(retry_after, LONGEST_SECONDS)

    @classmethod
    def answering(cls, response: Response) -> "Self | Limited":
        wait = seconds_from(response.headers.get("Retry-After", "").strip())
        if response.status == HTTPStatus.TOO_MANY_REQUESTS:
            return Limited(wait)
        return cls(f"It gave the status {response.status}.", retry_after=wait)


class Limited(Trouble):
    """Its rate limit was reached. That is no failure."""

    def __init__(self, retry_after: float) -> None:
        super().__init__("Waiting for the platform's rate limit.")
        self.retry_after = min(retry_after if retry_after > 0 else 10, LONGEST_SECONDS)


class Stuck(Trouble):
    """The platform fails at one thing and answers the rest, so the connection is well."""

    def __init__(self, retry_after: float) -> None:
        super().__init__("The platform failed at one decision, which is tried again.")
        self.retry_after = retry_after


class KeyRefused(Trouble):
    """Everything waits for a key that works."""

    def __init__(self, message: str = "The platform refused the key. It is wrong, or was revoked.") -> None:
        super().__init__(message)


class Rejected(Trouble):
    """The platform will not do this, and asking again would not help."""

    def __init__(self, response: Response) -> None:
        moved = " It redirects to another address, which is never followed." if response.status < 400 else ""
        super().__init__(f"The platform answered {response.status}.{moved}")
        self.status = response.status
        # It could quote a member, so it is stored only encrypted.
        self.answer = " ".join(response.body[: 4 * QUOTED_BYTES].decode(errors="replace").replace("\0", "").split())[
            :QUOTED_BYTES
        ]


class Session:
    def __init__(self, url: str, credentials: Mapping[str, str], trouble: Callable[[Response], Trouble]) -> None:
        self._url, self.trouble = url, trouble
        self._headers = {"Accept": "application/json", **credentials}
        self._connection: Connection | None = None
        # Whether a request that changes something may have been carried out.
        self.has_written = False
        self.before_request: Callable[[], None] = lambda: None

    def get(self, path: str, query: Parameters | None = None) -> Any:
        """The answer's JSON."""
        return self.request("GET", path, query=query).json()

    def find(self, path: str, query: Parameters | None = None) -> Any:
        """As `get`, but None if it is gone."""
        try:
            return self.get(path, query)
        except Rejected as refusal:
            if refusal.status not in GONE:
                raise
            return None

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Parameters | None = None,
        form: Parameters | None = None,
        json: Any = None,
        headers: Mapping[str, str] | None = None,
        allow: Collection[int] = (),
    ) -> Response:
        """Raises a `Trouble` unless the status is 2xx or allowed. Put each id into the path with `segment`."""
        url = Url.parse(self._url)
        target = f"{url.target.rstrip('/')}/{path.lstrip('/')}{'?' + _encoded(query) if query else ''}"
        sent, body = self._headers | dict(headers or {}), b""
        if json is not None:
            sent["Content-Type"], body = "application/json", jsonlib.dumps(json).encode()
        elif form is not None:
            sent["Content-Type"], body = "application/x-www-form-urlencoded", _encoded(form).encode()
        self.before_request()
        if method != "GET":
            # The client sends again if a kept connection breaks, which must not happen to an act.
            self.close()
        self._connection = self._connection or Connection(url)
        had_written = self.has_written

        def message() -> tuple[dict[str, str], bytes]:
            self.has_written |= method != "GET"
            return sent, body

        try:
            response = Response(*self._connection.request(method, target, message, most_bytes=ANSWER_BYTES))
        except Refused as refusal:
            raise Down(str(refusal)) from None
        if 300 <= response.status < 500:
            self.has_written = had_written
        if 200 <= response.status < 300 or response.status in allow:
            return response
        raise self.trouble(response)

    def close(self) -> None:
        if self._connection:
            self._connection.close()


def segment(value: object) -> str:
    return quote(str(value), safe="")


def _encoded(parameters: Parameters) -> str:
    return urlencode({name: value for name, value in parameters.items() if value is not None}, doseq=True)
