"""What owners and operators do to connections. Each act is recorded."""

import re
import secrets
from contextlib import closing
from typing import Any

from django.db.models import Q
from django.utils import timezone

from ledger import entities
from ledger.delivery.http.addresses import Url
from ledger.errors import Invalid, InvalidTransition, NotFound
from ledger.formats.ids import SERVER_PREFIXES
from ledger.jobs import services as jobs
from ledger.jobs.models import Job
from ledger.payloads import Payload
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from moderation.connectors import backfill, enforcements, events, links, sender, unsent
from moderation.connectors.interface import Platform, Site, platforms
from moderation.connectors.models import Attempt, Connection, Enforcement, Link, Tombstone, Wanted
from moderation.connectors.records import ITEM, POST, THREAD, USER
from moderation.connectors.session import Trouble

NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
SHORTEST_SECRET = 12
Status = Connection.Status


@unit_of_work
def add(
    *,
    name: str,
    platform: str,
    url: str,
    api_key: str,
    api_username: str | None = None,
    private_messages: bool = False,
    webhook_secret: str | None = None,
) -> Connection:
    """What it gives has `webhook_secret`, which is never shown again. It makes no request."""
    if not NAME.fullmatch(name) or f"{name}:" in SERVER_PREFIXES:
        raise Invalid("Must be up to 40 of a-z, 0-9, - and _, and not staff, system or token.", field="name")
    module_named(platform)
    url, secret = _checked_url(url), _checked_secret(webhook_secret) or secrets.token_hex(32)
    _check_headers(api_key, api_username)
    if earlier := entities.lock_or_none(Connection, name):
        _check_reuse(earlier, platform, url)
    added = events.ConnectionAdded(platform, url=url, api_username=api_username, private_messages=private_messages)
    connection = record_steps(WorkflowEvent(name, added))
    Link.objects.create(
        name=name,
        revision=connection.version,
        encrypted_key=links.encrypt(name, "key", api_key),
        encrypted_secret=links.encrypt(name, "secret", secret),
    )
    if earlier:
        unsent.list_all(connection)
    connection.webhook_secret = secret
    return connection


def _check_reuse(earlier: Connection, platform: str, url: str) -> None:
    if earlier.status != Status.DELETED:
        raise InvalidTransition("There is a connection of this name already.", field="name")
    # Decisions about one site's post 37 would be enforced on another's.
    is_another_site = (earlier.platform, earlier.url) != (platform, url)
    if is_another_site and any(links.known(earlier, kind, "", 1) for kind in (USER, THREAD, POST, ITEM)):
        raise InvalidTransition(f"The ledger has content from {earlier.url} under this name.", field="name")


@unit_of_work
def change(
    *,
    name: str,
    url: str | None = None,
    api_key: str | None = None,
    api_username: str | None = None,
    private_messages: bool | None = None,
    webhook_secret: str | None = None,
) -> Connection:
    now = _lock(name)
    url, secret = now.url if url is None else _checked_url(url), _checked_secret(webhook_secret)
    if url != now.url and not api_key:
        raise Invalid("Is required with a new address, since a stored key goes only to its own.", field="api_key")
    _check_headers(api_key, api_username)
    changed = events.ConnectionChanged(
        url=url,
        api_username=api_username or now.api_username,
        private_messages=now.private_messages if private_messages is None else private_messages,
        new_key=bool(api_key),
        new_secret=bool(secret),
    )
    given = {"key": api_key, "secret": secret}
    encrypted = {f"encrypted_{field}": links.encrypt(name, field, text) for field, text in given.items() if text}
    return _step(name, changed, **encrypted)


@unit_of_work
def rotate_secret(*, name: str) -> Connection:
    connection: Any = change(name=name, webhook_secret=(secret := secrets.token_hex(32)))
    connection.webhook_secret = secret
    return connection


@unit_of_work
def pause(*, name: str) -> Connection:
    if _lock(name).status == Status.PAUSED:
        raise InvalidTransition("The connection is already paused.")
    return _step(name, events.ConnectionPaused())


@unit_of_work
def pause_after_restore() -> str | None:
    """A restored copy may be a rehearsal, and does not know what was sent after its backup was taken."""
    Link.objects.update(restored_at=timezone.now())
    Attempt.objects.update(may_have_acted=True, cleared=False)
    names = list(Connection.objects.filter(status=Status.ACTIVE).order_by("id").values_list("id", flat=True))
    for name in names:
        pause(name=name)
    return f"These connections are paused until you resume them: {', '.join(names)}." if names else None


@unit_of_work
def resume(*, name: str) -> Connection:
    if _lock(name).status != Status.PAUSED:
        raise InvalidTransition("The connection is not paused.")
    return _step(name, events.ConnectionResumed())


@unit_of_work
def delete(*, name: str) -> Connection:
    _lock(name)
    enforcements.drop(Enforcement.objects.filter(Q(status="pending") | Q(waiting=True), connection=name))
    for model in (Wanted, Tombstone):
        model.objects.filter(connection=name).delete()
    Link.objects.filter(name=name).delete()
    return record_steps(WorkflowEvent(name, events.ConnectionDeleted()))


def check(*, name: str) -> Connection:
    """Try the key. What it gives has `problems`, which is empty if all is well."""
    if not (link := links.find(name)):
        raise NotFound("There is no such connection.")
    problems = _problems(links.opened(link).platform())
    connection = record_steps(WorkflowEvent(name, events.ConnectionChecked(not problems)))
    Link.objects.filter(name=name).update(trouble=" ".join(problems))
    connection.problems = problems
    return connection


def check_first(*, platform: str, url: str, api_key: str, api_username: str | None = None, **others: Any) -> None:
    """Try a key that is not stored yet."""
    _check_headers(api_key, api_username)
    site = Site(_checked_url(url), api_key, api_username, False, timezone.now(), lambda *range: [])
    if problems := _problems(module_named(platform)(site)):
        raise Invalid(" ".join(problems))


def _problems(platform: Platform) -> list[str]:
    try:
        with closing(platform.http), links.calling(platform):
            return platform.check()
    except Trouble as trouble:
        return [str(trouble)]


@unit_of_work
def start_backfill(*, name: str) -> Job:
    """Gives the one under way, if there is one. After one that failed or was cancelled, it goes on from there."""
    _lock(name)
    last = backfill.latest(name)
    if last and last.is_open:
        return last
    job = jobs.start(backfill.JOB, name=name)
    if last and last.status != Job.Status.COMPLETED and last.created_at > entities.get(Connection, name).connected_at:
        job.cursor, job.done, job.total = last.cursor, last.done, last.total
        job.save()
    record_steps(WorkflowEvent(name, events.BackfillStarted(str(job.id))))
    return job


def module_named(platform: str) -> type[Platform]:
    if platform not in platforms:
        raise Invalid(f"Must be one of: {', '.join(platforms)}.", field="platform")
    return platforms[platform]


def _lock(name: str) -> Connection:
    if (connection := entities.lock(Connection, name)).status == Status.DELETED:
        raise NotFound("The connection was deleted.")
    return connection


def _step(name: str, step: Payload, **link_changes: str) -> Connection:
    """Record it, and have whatever waited try again with the connection as it is now."""
    connection, now = record_steps(WorkflowEvent(name, step)), timezone.now()
    fresh = {"revision": connection.version, "lease": None, "busy_until": now, "poll_at": now}
    Link.objects.filter(name=name).update(**fresh, **link_changes)
    waiting = Job.objects.filter(kind__in=[backfill.JOB, enforcements.JOB], status__in=Job.OPEN, lease=None)
    waiting.filter(params__name=name).update(due_at=None)
    if connection.status == Status.ACTIVE and sender.pending(name).exists():
        enforcements.start_sending(name)
    return connection


def _checked_url(text: str) -> str:
    url = Url.parse(text.strip())
    if url.authorization or "?" in url.target:
        raise Invalid("Must be the site's own address, with no login and no query.", field="url")
    return url.origin + url.target.rstrip("/")


def _checked_secret(secret: str | None) -> str | None:
    if secret and len(secret) < SHORTEST_SECRET:
        raise Invalid(f"Must be at least {SHORTEST_SECRET} characters long.", field="webhook_secret")
    return secret


def _check_headers(api_key: str | None, api_username: str | None) -> None:
    for field, text in (("api_key", api_key), ("api_username", api_username)):
        if text is not None and not re.fullmatch(r"[!-~]{1,4096}", text):
            raise Invalid("Must be ASCII, with no spaces or line breaks.", field=field)
