"""Ways to lose an installation, and to bring it back."""

import shutil

from ledger.operations.backup import tables
from ledger.runtime import conf
from tests.support.database import sql, start_afresh, tamper
from tests.support.operations import command


def lose_database():
    """The data folder, with its keys and checkpoint copies, survives."""
    tamper(";".join(f"DELETE FROM {name}" for name in tables.columns_to_copy()))
    shutil.rmtree(conf.home() / "files", ignore_errors=True)


def lose_everything():
    start_afresh()


def restore(*arguments):
    # The test's own broker connections would count as another program's.
    sql(
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity"
        " WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
    )
    return command("restore", *arguments)


def copy_database():
    """As `pg_dump` would: gives a function that puts the rows back, and tells ModLedger nothing."""
    columns = {name: ", ".join(f'"{column}"' for column in names) for name, names in tables.columns_to_copy().items()}
    for name in columns:
        sql(f"DROP TABLE IF EXISTS pg_temp.copy_of_{name}; CREATE TEMP TABLE copy_of_{name} AS TABLE {name}")
    return lambda: tamper(
        ";".join(
            f"DELETE FROM {name}; INSERT INTO {name} ({names}) SELECT {names} FROM copy_of_{name}"
            for name, names in columns.items()
        )
    )
