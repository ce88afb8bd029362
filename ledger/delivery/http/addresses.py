"""Which URLs and addresses a webhook or a stream may reach."""

import re
import socket
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address, ip_network
from typing import NamedTuple, Self
from urllib.parse import SplitResult, quote, unquote_to_bytes, urlsplit

import idna

from ledger.errors import Invalid
from ledger.runtime.conf import options

URL_CHARACTERS = 2000
NOT_ALLOWED = "The host has a private or loopback address, and MODLEDGER_WEBHOOK_NETWORKS does not list it."
_PORTS = {"http": 80, "https": 443}
_PUBLIC_IPV6 = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Python counts some of these as global. The last is where Azure's machines reach their host.
_ALSO_PRIVATE = [ip_network(each) for each in ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "168.63.129.16/32")]


class Endpoint(NamedTuple):
    host: str
    port: int


class Url(NamedTuple):
    scheme: str
    # In ASCII, without brackets.
    host: str
    port: int
    # The path and the query.
    target: str
    # The Authorization header for a user name and password in the URL.
    authorization: str | None

    @classmethod
    def parse(cls, text: str) -> Self:
        parts, host, port = split(text, _PORTS, "Must be an http or https URL with a host.")
        target = quote((parts.path or "/") + (parts.query and f"?{parts.query}"), safe="%/?:@!$&'()*+,;=[]")
        login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        authorization = None if parts.username is None else f"Basic {b64encode(login).decode()}"
        return cls(parts.scheme, host, port, target, authorization)

    @property
    def authority(self) -> str:
        host = bracketed(self.host)
        return host if self.port == _PORTS[self.scheme] else f"{host}:{self.port}"

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"


def split(text: str, ports: Mapping[str, int], refusal: str) -> tuple[SplitResult, str, int]:
    """A URL's parts, its host in ASCII and its port. `ports` has the schemes that are taken, with their usual ports."""
    if len(text) > URL_CHARACTERS or not text.isprintable() or re.search(r"[\s\\]", text):
        raise Invalid(f"Must be at most {URL_CHARACTERS:,} characters, with no spaces or backslashes.", field="url")
    with suppress(KeyError, ValueError):
        parts = urlsplit(text)
        host = _in_ascii(parts.hostname or "")
        port = ports[parts.scheme] if parts.port is None else parts.port
        if parts.scheme in ports and port and re.fullmatch(r"[\w.:-]{1,253}", host):
            return parts, host, port
    raise Invalid(refusal, field="url")


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def is_allowed(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    return any(address in ip_network(each) for each in options.webhook_networks) or _is_public(address)


def allowed_addresses(url: Url | Endpoint) -> list[str]:
    """Those of the host's addresses that may be reached. Connect to these, never to the name again."""
    found = socket.getaddrinfo(url.host, url.port, type=socket.SOCK_STREAM)
    return [address for address in dict.fromkeys(str(each[4][0]) for each in found) if is_allowed(address)]


def checked(text: str) -> Url:
    url = Url.parse(text)
    check(Endpoint(url.host, url.port))
    return url


def check(endpoint: Endpoint) -> None:
    """Each connection checks the address again, which is what counts. This only tells the operator early."""
    with suppress(OSError):
        if not allowed_addresses(endpoint):
            raise Invalid(NOT_ALLOWED, field="url")


def _in_ascii(host: str) -> str:
    """By UTS 46, as browsers do. Python's own codec would turn straße.example into strasse.example."""
    labels = idna.uts46_remap(host, std3_rules=False).split(".")
    spelled = ".".join(label if label.isascii() else idna.alabel(label).decode() for label in labels)
    # The resolver does this too, and refuses an empty or overlong label.
    return spelled.encode("idna").decode()


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        # These forms lead to the IPv4 address inside them.
        if inside := IPv4Address(address.packed[-4:]) if address in _NAT64 else address.sixtofour:
            return _is_public(inside)
        if address not in _PUBLIC_IPV6:
            return False
    return address.is_global and not address.is_multicast and not any(address in each for each in _ALSO_PRIVATE)
