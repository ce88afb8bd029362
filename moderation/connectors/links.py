"""Opening a connection: its credentials, its platform's module, and the note of how its requests fared."""

import logging
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache, partial
from typing import Any, NamedTuple

from django.db.models import F
from django.db.models.functions import Collate
from django.utils import timezone

from ledger import db, entities, registry
from ledger.delivery import retries
from ledger.errors import Damaged, Unavailable
from ledger.keys.vault import AGGREGATES_OWN, Vault, encrypt_secret
from moderation.connectors import events
from moderation.connectors.interface import Platform, Site, platforms
from moderation.connectors.models import Connection, FiledFlag, Link, Wanted
from moderation.connectors.records import FLAG, USER, Ref
from moderation.connectors.session import Down, Limited, Stuck, Trouble

# What a module raises on JSON of another shape than it expects.
UNEXPECTED = (KeyError, IndexError, TypeError, ValueError, AttributeError)
# A platform that is back, or a key that was replaced, is noticed within this long.
LONGEST_WAIT_SECONDS = 60

logger = logging.getLogger(__name__)


class Opened(NamedTuple):
    connection: Connection
    site: Site
    secret: str

    def platform(self) -> Platform:
        return self.connection.module(self.site)


def find(name: str) -> Link | None:
    # Every webhook asks, and building this query with the ORM took a third of its time.
    return next(iter(Link.objects.raw("SELECT * FROM connectors_link WHERE name = %s", [name])), None)


def opened(link: Link) -> Opened:
    return _opened(link.name, link.revision, link.encrypted_key, link.encrypted_secret)


@lru_cache(maxsize=64)
def _opened(name: str, revision: int, key: str, secret: str) -> Opened:
    """Cached, since each webhook needs it. Any change of the connection changes the arguments."""
    # As it was with this key, so that a change meanwhile cannot send the key to another address.
    connection = entities.found(entities.from_events(Connection, name, version=revision), Connection)
    vault = Vault()
    site = Site(
        connection.url,
        _decrypt(vault, "key", key),
        connection.api_username,
        connection.private_messages,
        connection.connected_at,
        partial(known, connection),
        partial(public_authors, connection),
    )
    return Opened(connection, site, _decrypt(vault, "secret", secret))


def encrypt(name: str, field: str, text: str) -> str:
    return encrypt_secret(entities.head(events.CONNECTION, name), AGGREGATES_OWN, field, text.encode())


def _decrypt(vault: Vault, field: str, ciphertext: str) -> str:
    if (plain := vault.decrypt(ciphertext, field)) is None:
        raise Damaged("The connection's data key was destroyed. Delete the connection and add it again.")
    return plain.decode()


def connection_of(some_id: str | None) -> Connection | None:
    """The connection that brought something, if it is still there."""
    name, colon, _ = (some_id or "").partition(":")
    found = entities.find(Connection, name) if name and colon else None
    return found if found and found.status != Connection.Status.DELETED and found.platform in platforms else None


def known(connection: Connection, aggregate_type: str, after: str, limit: int) -> list[str]:
    rows: Any
    if aggregate_type == FLAG:
        rows, field = FiledFlag.objects.filter(closed=False), "flag_id"
    else:
        model: Any = registry.models()[aggregate_type]
        rows, field = model.objects.filter(deleted=False), "id"
    ids = rows.annotate(name=Collate(field, "C")).filter(name__gt=connection.ours(after), name__lt=f"{connection.id};")
    found = ids.order_by("name").values_list("name", flat=True).distinct()[:limit]
    return [connection.ref_of(aggregate_type, each).id for each in found]


def public_authors(connection: Connection, aggregate_type: str, ids: Sequence[str]) -> dict[str, str]:
    states: Any = entities.find_all((aggregate_type, connection.ours(each)) for each in ids)
    return {
        connection.ref_of(*name).id: connection.ref_of(USER, state.content_author).id
        for name, state in states.items()
        if state.content_author and not state.private
    }


def want(name: str, refs: Iterable[Ref]) -> None:
    """Have the platform asked about these soon."""
    rows = [Wanted(connection=name, type=ref.type, their_id=ref.id, due_at=timezone.now()) for ref in sorted(refs)]
    key = ["connection", "type", "their_id"]
    Wanted.objects.bulk_create(rows, update_conflicts=True, unique_fields=key, update_fields=["due_at"])


@contextmanager
def calling(platform: Platform, before_request: Callable[[], None] = lambda: None) -> Iterator[Platform]:
    """Around calls of a module, and nothing else: whatever goes wrong in the block comes out as a `Trouble`."""
    platform.http.before_request = before_request
    try:
        yield platform
    except UNEXPECTED as error:
        log_unexpected(platform, error)
        raise Down("Its answer was not as expected. Check the address.") from None


def log_unexpected(platform: Platform, error: Exception) -> None:
    """Without the exception's message, which could quote a member."""
    where = "".join(traceback.format_tb(error.__traceback__))
    logger.error("The %s module raised %s:\n%s", platform.title, type(error).__name__, where)


@contextmanager
def in_a_job(link: Link) -> Iterator[Platform]:
    """Trouble in the block has the job wait and try its step again, for as long as it takes."""
    platform = opened(link).platform()
    try:
        with closing(platform.http):
            yield platform
    except Trouble as trouble:
        with db.separate_connection():
            note_trouble(link.name, trouble)
        raise Unavailable(str(trouble), retry_after=wait_after(link, trouble)) from None
    note_success(link)


def wait_after(link: Link, trouble: Trouble) -> float:
    return trouble.retry_after or delay(link.failures_in_a_row + 1)


def delay(failures: int) -> float:
    return min(retries.delay(failures), LONGEST_WAIT_SECONDS)


def note_trouble(name: str, trouble: Trouble) -> None:
    if not isinstance(trouble, Limited | Stuck):
        counts = {field: F(field) + 1 for field in ("failures", "failures_in_a_row")}
        Link.objects.filter(name=name).update(trouble=str(trouble), **counts)


def note_success(link: Link) -> None:
    if link.trouble:
        link.trouble, link.failures_in_a_row = "", 0
        Link.objects.filter(name=link.name).update(trouble="", failures_in_a_row=0)
