"""A subscription's URL and secrets, kept under a data key of its own so that rotating the master key covers them."""

import json
import os
from base64 import b64decode, b64encode

from django.utils import timezone

from ledger.delivery.events import SUBSCRIPTION
from ledger.delivery.models import Subscriber
from ledger.errors import Damaged
from ledger.keys.vault import AGGREGATES_OWN, Vault, encrypt_secret
from ledger.store import heads

_PREFIX = "whsec_"
# How long a secret goes on signing after it was replaced, and how many do at once.
OVERLAP_SECONDS = 24 * 3600
MOST_RETIRED = 5


def new_secret() -> str:
    return _PREFIX + b64encode(os.urandom(32)).decode()


def signing_key(secret: str) -> bytes:
    return b64decode(secret.removeprefix(_PREFIX))


def still_signing(retired: dict[str, float]) -> dict[str, float]:
    """Those of a webhook's retired secrets whose time is not up, the latest first."""
    now = timezone.now().timestamp()
    return dict(sorted((each for each in retired.items() if each[1] > now), key=lambda each: -each[1])[:MOST_RETIRED])


def encrypt(subscription_id: str, field: str, text: str) -> str:
    return encrypt_secret(heads.of(SUBSCRIPTION, subscription_id), AGGREGATES_OWN, field, text.encode())


def decrypt(vault: Vault, field: str, ciphertext: str) -> str:
    plain = vault.decrypt(ciphertext, field)
    if plain is None:
        raise Damaged("The subscription's key was destroyed. Delete the subscription and add it again.")
    return plain.decode()


def url_of(subscription: Subscriber) -> str:
    return decrypt(Vault(), "url", subscription.encrypted_url)


def of_stream(stream: Subscriber) -> dict[str, str]:
    """Its certificates and keys, by field. They are stored where a webhook has its signing secret."""
    return json.loads(decrypt(Vault(), "secret", stream.encrypted_secret))


def set_for_stream(stream: Subscriber, given: dict[str, str]) -> None:
    stream.encrypted_secret = encrypt(stream.id, "secret", json.dumps(given))
