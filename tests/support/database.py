import shutil

from django.db import connection, transaction

from ledger.integrity import installation
from ledger.runtime import conf
from ledger.store import partitions

KEPT = ("django_migrations", "django_content_type", "auth_permission")


def sql(query, params=None):
    with connection.cursor() as cursor:
        cursor.execute(query, params)
        return cursor.fetchall() if cursor.description else None


def tamper(query, params=None):
    """Run SQL as a database superuser could, with the triggers off."""
    with transaction.atomic():
        sql("SET LOCAL session_replication_role = replica")
        return sql(query, params)


def start_afresh(*, compact=False):
    """Empty the database and the data folder, and make new keys. `compact` also gives the space back."""
    connection.close_if_unusable_or_obsolete()
    _keep_one_partition()
    tables = sql(
        "SELECT format('%%I.%%I', schemaname, tablename) FROM pg_tables"
        " WHERE (schemaname = 'public' AND tablename <> ALL(%s)) OR tablename = 'q_modledger'",
        [list(KEPT)],
    )
    names = [name for (name,) in tables]
    tamper(f"TRUNCATE {', '.join(names)}" if compact else ";".join(f"DELETE FROM {name}" for name in names))
    for path in conf.home().iterdir():
        if path.name != "postgres":
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    installation.set_up()


def _keep_one_partition():
    *closed, _ = partitions.listed()
    for partition in closed:
        sql(f"DROP TABLE {partition.name}")


def next_partition():
    partitions.close(partitions.listed()[-1])


def count_events(event_type="%"):
    return sql("SELECT count(*) FROM ledger_events WHERE event_type LIKE %s", [event_type])[0][0]


def rows_scanned(*tables):
    """How many rows of these tables PostgreSQL has read so far without an index."""
    sql("SELECT pg_stat_force_next_flush()")
    return sql("SELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE relname = ANY(%s)", [list(tables)])[0][0]


def rows_read():
    """How many rows and index entries of the events, the log and the heads PostgreSQL has read so far."""
    sql("SELECT pg_stat_force_next_flush()")
    return sql(
        "SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE relname = ANY(%(tables)s))"
        " + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname = ANY(%(tables)s))",
        {"tables": [*(partition.name for partition in partitions.listed()), "ledger_log", "ledger_heads"]},
    )[0][0]
