"""Making a database and a data folder ready, and checking that they belong together."""

import secrets
from collections.abc import Callable, Collection

from django.conf import settings
from django.core.management import call_command
from django.db import ProgrammingError, connection, transaction
from django.db.migrations.exceptions import MigrationSchemaMissing
from django.db.migrations.executor import MigrationExecutor
from pgmq.install import get_embedded_install_sql
from psycopg.errors import InsufficientPrivilege

from ledger import db, registry
from ledger.db import locks
from ledger.erasure import recovery, statistics
from ledger.errors import Misconfigured
from ledger.formats import merkle
from ledger.integrity import lookups
from ledger.jobs import services as jobs
from ledger.keys import keyring
from ledger.log import checkpoint_copies, relay
from ledger.models import ChainHead, Installation
from ledger.runtime import conf, durable, heartbeats
from ledger.runtime.hooks import Hook
from ledger.store import partitions

# Called once a backup is restored. Each may give a sentence for the operator.
after_restore: Hook[Callable[[], str | None]] = Hook()

_SERVER_SETTINGS: dict[str, tuple[Callable[[str], bool], str]] = {
    "server_version_num": (lambda value: int(value) >= 150000, "ModLedger needs PostgreSQL 15 or later."),
    "server_encoding": (lambda value: value == "UTF8", "Create it with ENCODING 'UTF8'."),
    "default_transaction_isolation": (lambda value: value == "read committed", "ModLedger needs read committed."),
    "lock_timeout": (
        lambda value: value != "0",
        "Behind a pooler, run: ALTER ROLE ... SET lock_timeout = '5s'. With no pooler, unset DATABASE_DIRECT_URL.",
    ),
}


def prepare() -> None:
    """What each command does first: apply any new migrations, make the keys once, and check them."""
    check_server()
    try:
        _migrate()
        set_up()
        recovery.apply()
        jobs.finish_before_start()
    except ProgrammingError as error:
        if isinstance(error.__cause__, InsufficientPrivilege):
            raise _ask_owner("grant_runtime_role", error) from error
        raise


def _migrate() -> None:
    # With no queue, a process died between the last migration and `after_migrating`.
    if _has_pending_migrations() or not _has_queue():
        # Two first commands at once must not both migrate.
        with durable.locked(conf.private_folder("locks")):
            try:
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
            except (ProgrammingError, MigrationSchemaMissing) as error:
                raise _ask_owner("migrate", error) from error


def _ask_owner(command: str, error: Exception) -> Misconfigured:
    reason = str(error).partition("\n")[0]
    return Misconfigured(f"Run `modledger {command}` as the role that owns the tables: {reason}")


def before_migrating(planned: Collection[tuple[str, str]]) -> None:
    """Refuse an upgrade from 0.1.0 that would go wrong, while the tables are still as that release needs them."""
    if ("ledger", "0003_partitions") not in planned or ("ledger", "0001_initial") in planned:
        return
    if views := partitions.views():
        raise Misconfigured(
            f"These views would miss new events: {', '.join(views)}. "
            "Drop them, migrate, and create them again. Nothing was changed."
        )
    if taken := _types_taken():
        raise Misconfigured(
            f"This ledger has events of its own on aggregate types that are now built in: {', '.join(taken)}. "
            "They could not be replayed, so it has to stay on 0.1.0. Nothing was changed."
        )
    # Its workers would take the upgrade's jobs, and do them by their own rules.
    if running := heartbeats.still_beating():
        raise Misconfigured(
            f"ModLedger 0.1.0 is still running on this database: its {', '.join(running)}. "
            "Stop all of its processes, and run this again. Nothing was changed."
        )


def _types_taken() -> list[str]:
    """The types that have events, though their state tables are yet to be made."""
    tables = set(connection.introspection.table_names())
    new = [name for name, model in registry.models().items() if model._meta.db_table not in tables]
    heads = ChainHead.objects.filter(aggregate_type__in=new, version__gt=0)
    return sorted(heads.values_list("aggregate_type", flat=True).distinct())


def after_migrating() -> None:
    """Install the broker, and keep personal columns out of the statistics. Both need the tables' owner."""
    with transaction.atomic():
        locks.serialize("installation")
        install_broker()
        statistics.keep_personal_columns_out()
    set_up()


def set_up() -> None:
    installation = Installation.objects.first() or _install()
    keyring.master_key(installation.master_id)
    if installation.verifier_key not in map(str, keyring.verifiers()):
        raise Misconfigured(
            f"This is the wrong signing key: the database needs {installation.verifier_key}. "
            f"Put it at {keyring.SIGNING.path}, or set {keyring.SIGNING.variable}."
        )
    # It only signs sessions, so nothing is lost with it.
    if not keyring.WEB.exists():
        keyring.WEB.write(secrets.token_urlsafe(48))
    lookups.fill_new()


def check_server() -> None:
    """Check the server settings that the recorder relies on. Behind a pooler, connection options cannot set them."""
    with connection.cursor() as cursor:
        # A pooler tells its client a process number of its own making.
        cursor.execute("SELECT pg_backend_pid()")
        is_pooled = cursor.fetchone() != (connection.connection.info.backend_pid,)
        if is_pooled and not connection.settings_dict["DISABLE_SERVER_SIDE_CURSORS"]:
            raise Misconfigured(db.POOLER_ADVICE)
        cursor.execute("SELECT name, setting FROM pg_settings WHERE name = ANY(%s)", [list(_SERVER_SETTINGS)])
        for name, value in cursor.fetchall():
            is_right, remedy = _SERVER_SETTINGS[name]
            if not is_right(value):
                raise Misconfigured(f"The database has {name} = {value}. {remedy}")


def _has_pending_migrations() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def _has_queue() -> bool:
    table = f"q_{settings.CELERY_TASK_DEFAULT_QUEUE}"
    return bool(db.rows("SELECT FROM pg_tables WHERE schemaname = 'pgmq' AND tablename = %s", [table]))


def _install() -> Installation:
    with transaction.atomic():
        locks.serialize("installation")
        if installation := Installation.objects.first():
            return installation
        if not keyring.MASTER.exists():
            keyring.MASTER.write(keyring.new_master_key())
        if not keyring.SIGNING.exists():
            keyring.SIGNING.write(keyring.new_signer().secret_text())
        relay.publish(0, merkle.EMPTY_ROOT)
        verifier = keyring.signer().verifier
        installation = Installation.objects.create(
            master_id=keyring.current_master_key().id, verifier_key=str(verifier)
        )
    checkpoint_copies.catch_up(verifier.name)
    return installation


def install_broker() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT to_regnamespace('pgmq')")
        if cursor.fetchone() == (None,):
            cursor.execute(get_embedded_install_sql())
        queue = settings.CELERY_TASK_DEFAULT_QUEUE
        cursor.execute("SELECT pgmq.create(%s) WHERE to_regclass(%s) IS NULL", [queue, f"pgmq.q_{queue}"])
