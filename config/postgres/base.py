"""Django's PostgreSQL backend, which starts the embedded server when it is first needed."""

from pathlib import Path
from typing import Any

from django.db.backends.postgresql import base

from config import embedded


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        embedded.ensure_running(Path(self.settings_dict["HOME"]))
        return super().get_new_connection(conn_params)
