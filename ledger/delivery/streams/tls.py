"""A stream's TLS: the authorities that it trusts, and its own certificate."""

import os
import ssl
from collections.abc import Mapping
from tempfile import NamedTemporaryFile

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from ledger.delivery.http.client import tls_context
from ledger.errors import Invalid

FIELDS = ("tls_ca", "tls_certificate", "tls_key")
PEM = serialization.Encoding.PEM


def context(credentials: Mapping[str, str]) -> ssl.SSLContext:
    """The broker's name is always checked."""
    authorities, certificate, key = map(credentials.get, FIELDS)
    if not (authorities or certificate or key):
        return tls_context()
    found = ssl.create_default_context(cadata=authorities and _certificates(authorities, "tls_ca").decode())
    if certificate or key:
        _identify(found, _certificates(certificate or "", "tls_certificate"), key or "")
    return found


def _certificates(text: str, field: str) -> bytes:
    try:
        return b"".join(each.public_bytes(PEM) for each in x509.load_pem_x509_certificates(text.encode()))
    except (ValueError, x509.InvalidVersion):
        raise Invalid("Must be one or more certificates, in PEM.", field=field) from None


def _identify(found: ssl.SSLContext, chain: bytes, key: str) -> None:
    # `ssl` reads a key only from a file, so it is written under a password that never leaves memory.
    password = os.urandom(32).hex().encode()
    try:
        locked = serialization.load_pem_private_key(key.encode(), None).private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(password)
        )
        with NamedTemporaryFile(buffering=0) as file:
            file.write(chain + locked)
            found.load_cert_chain(file.name, password=password)
    except (ValueError, TypeError, UnsupportedAlgorithm, ssl.SSLError):
        raise Invalid("Must be the certificate's private key, in PEM, with no passphrase.", field="tls_key") from None
