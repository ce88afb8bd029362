"""Django's mail settings, from `EMAIL_URL`."""

from email.utils import parseaddr
from typing import Any
from urllib.parse import unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured

PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}


def configured(url: str, sender: str) -> dict[str, Any]:
    """Only SMTP: Django's other backends would write members' links to a log or a file."""
    if not url:
        return {"EMAIL_HOST": ""}
    try:
        parts = urlsplit(url)
        port = parts.port or PORTS.get(parts.scheme)
    except ValueError:
        port = None
    if not (port and parts.scheme in PORTS and parts.hostname):
        raise ImproperlyConfigured(
            f"EMAIL_URL must look like smtp+tls://USER:PASSWORD@HOST:PORT. Its scheme is one of: {', '.join(PORTS)}."
        )
    if "@" not in parseaddr(sender)[1]:
        raise ImproperlyConfigured("With EMAIL_URL, set MODLEDGER_EMAIL_FROM to the sender's address.")
    return {
        "EMAIL_HOST": parts.hostname,
        "EMAIL_PORT": port,
        "EMAIL_HOST_USER": unquote(parts.username or ""),
        "EMAIL_HOST_PASSWORD": unquote(parts.password or ""),
        "EMAIL_USE_TLS": parts.scheme == "smtp+tls",
        "EMAIL_USE_SSL": parts.scheme == "smtp+ssl",
        # Shorter than a subscriber's lease.
        "EMAIL_TIMEOUT": 10,
        "DEFAULT_FROM_EMAIL": sender,
    }
