import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest

from config import embedded


@pytest.fixture
def backup_file(tmp_path):
    return tmp_path / "community.backup"


@pytest.fixture
def postgres_15():
    """The URL of an empty database on a PostgreSQL 15 of the test's own, whose owner is no superuser."""
    binaries = Path("/usr/lib/postgresql/15/bin")
    if not binaries.exists():
        pytest.skip("PostgreSQL 15 is not installed")
    folder, account = tempfile.mkdtemp(prefix="modledger-pg15-"), embedded._account()
    os.chown(folder, account.pw_uid, account.pw_gid)

    def run(program, *arguments):
        user = account.pw_uid if os.geteuid() == 0 else None
        subprocess.run(
            [binaries / program, "-D", "data", *arguments], cwd=folder, user=user, check=True, capture_output=True
        )

    run("initdb", "-U", "postgres", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync")
    run("pg_ctl", "start", "-l", "log", "-o", f"-k {folder} -c listen_addresses='' -c fsync=off")
    try:
        with psycopg.connect(host=folder, user="postgres", autocommit=True) as connection:
            connection.execute("CREATE ROLE plain LOGIN")
            connection.execute("CREATE DATABASE community OWNER plain")
        yield f"postgresql://plain@{quote(folder, safe='')}/community"
    finally:
        run("pg_ctl", "stop", "-m", "immediate")
        shutil.rmtree(folder)
