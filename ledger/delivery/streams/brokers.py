"""Where a stream goes and how it logs in: its URL and its credentials. No error quotes either."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from ssl import SSLContext
from typing import Self
from urllib.parse import parse_qsl, unquote

from ledger.delivery import credentials
from ledger.delivery.http import addresses
from ledger.delivery.models import Subscriber
from ledger.delivery.streams import tls
from ledger.delivery.streams.publisher import Publisher
from ledger.errors import Invalid

PORTS = {"nats": 4222, "kafka": 9092}
DEFAULT_CHANNEL = "modledger.domain_events"
CREDENTIALS = ("nats_credentials", *tls.FIELDS)
NOT_A_URL = "Must be nats://HOST:PORT/SUBJECT or kafka://HOST:PORT/TOPIC, with any password percent-encoded."


def is_stream(url: str) -> bool:
    return url.partition(":")[0].lower() in PORTS


@dataclass(frozen=True)
class Broker:
    scheme: str
    host: str
    port: int
    # The subject or topic.
    channel: str
    # The URL's query, without `tls`.
    options: dict[str, str]
    # The URL's `tls`, if it has one.
    tls_option: str | None
    username: str | None = field(repr=False)
    password: str | None = field(repr=False)
    credentials: Mapping[str, str] = field(repr=False)

    @classmethod
    def parse(cls, url: str, fields: Mapping[str, str]) -> Self:
        if "," in url.partition("://")[2].rpartition("@")[2].partition("/")[0]:
            raise Invalid("Give one host. For a cluster, use a name that has an address for each server.", field="url")
        parts, host, port = addresses.split(url, PORTS, NOT_A_URL)
        if "#" in url:
            raise Invalid(NOT_A_URL, field="url")
        pairs = parse_qsl(parts.query, keep_blank_values=True)
        if len(options := dict(pairs)) < len(pairs):
            raise Invalid("Gives an option twice.", field="url")
        tls_option = options.pop("tls", None)
        if tls_option not in (None, "true", "false") or (tls_option == "false" and fields.keys() & tls.FIELDS):
            raise Invalid("The option tls is true or false, and cannot be false beside a certificate.", field="url")
        username, password = (text and unquote(text) for text in (parts.username, parts.password))
        if re.search(r"[\x00-\x1f]", f"{username}{password}"):
            raise Invalid("A user name or password cannot hold a control character.", field="url")
        channel = unquote(parts.path.removeprefix("/")) or DEFAULT_CHANNEL
        return cls(parts.scheme, host, port, channel, options, tls_option, username, password, fields)

    @classmethod
    def of(cls, stream: Subscriber) -> Self:
        return cls.parse(credentials.url_of(stream), credentials.of_stream(stream))

    @property
    def authority(self) -> str:
        return f"{addresses.bracketed(self.host)}:{self.port}"

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"

    @property
    def uses_tls(self) -> bool:
        return self.tls_option == "true" or bool(self.credentials.keys() & tls.FIELDS)

    def tls_context(self) -> SSLContext | None:
        return tls.context(self.credentials) if self.uses_tls else None

    def publisher(self) -> Publisher:
        """One that has yet to connect. It refuses a URL or credentials that its kind of broker cannot use."""
        try:
            module = import_module(f"ledger.delivery.streams.{self.scheme}")
        except ModuleNotFoundError:
            extra = f"This needs the {self.scheme} extra: pip install 'modledger[{self.scheme}]'."
            raise Invalid(f"{extra} Install it for the web server and for every worker.", field="url") from None
        return module.Publisher(self)
