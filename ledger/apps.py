from importlib import import_module
from typing import Any

from django.apps import AppConfig
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate
from django.utils.module_loading import autodiscover_modules

from ledger import db


class LedgerConfig(AppConfig):
    name = "ledger"
    verbose_name = "Ledger"

    def ready(self) -> None:
        # Importing a module registers its event types, gates, jobs and scheduled tasks.
        for module in ("ledger.erasure", "ledger.replay", "ledger.verification.nightly", "ledger.scrub.job"):
            import_module(module)
        autodiscover_modules("events", "gates", "tasks", "subscribers", "personal_data", "metrics")
        post_migrate.connect(_set_up, sender=self)
        connection_created.connect(_on_connect)


def _on_connect(*, connection: Any, **kwargs: Any) -> None:
    db.note_connection(connection)
    db.use_iso_dates(connection.connection)


def _set_up(*, plan: Any = None, **kwargs: Any) -> None:
    if not any(backwards for _, backwards in plan or ()):
        import_module("ledger.installation").after_migrating()
