"""How Django reaches the database: embedded, directly, or through a pooler in transaction mode."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote

import environ
from django.core.exceptions import ImproperlyConfigured
from psycopg.conninfo import make_conninfo

from config import embedded

# A host that vanishes closes no connection, and by the system's defaults a request would wait a quarter of an hour.
TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 25_000}


def configured(url: str, home: str, *, pooled: bool) -> tuple[dict[str, Any], str]:
    """Django's settings for the database, and the same database as a libpq connection string."""
    database: dict[str, Any]
    if not url:
        socket = str(embedded.socket_folder(Path(home)))
        database = {"ENGINE": "config.postgres", "HOME": home, "HOST": socket, "PORT": 5432}
        database |= {"NAME": embedded.DATABASE, "USER": embedded.USER}
        url = make_conninfo(host=socket, port=5432, dbname=embedded.DATABASE, user=embedded.USER)
    elif url.startswith(("postgres://", "postgresql://")):
        database = environ.Env.db_url_config(url)
        # As libpq does, for a socket's folder written as %2Frun%2Fpostgresql.
        database["HOST"] = unquote(database["HOST"])
    else:
        raise ImproperlyConfigured(
            "DATABASE_URL must start with postgresql://. ModLedger needs PostgreSQL 15 or later."
        )
    # A pooler keeps nothing of a session: no options, cursors or prepared statements.
    session = {} if pooled else {"options": "-c lock_timeout=5s -c jit=off"}
    database["OPTIONS"] = {**TIMEOUTS, **session, **database.get("OPTIONS", {})}
    return database | {"CONN_MAX_AGE": None, "DISABLE_SERVER_SIDE_CURSORS": pooled}, url
