from importlib import import_module
from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate
from django.utils.module_loading import autodiscover_modules


class LedgerConfig(AppConfig):
    name = "ledger"
    verbose_name = "Ledger"

    def ready(self) -> None:
        # Importing a module registers its event types, gates, jobs and scheduled tasks.
        for module in ("ledger.erasure", "ledger.replay", "ledger.verification.nightly"):
            import_module(module)
        autodiscover_modules("events", "gates", "tasks", "subscribers", "personal_data", "metrics")
        post_migrate.connect(_set_up, sender=self)


def _set_up(*, plan: Any = None, **kwargs: Any) -> None:
    if not any(backwards for _, backwards in plan or ()):
        import_module("ledger.installation").set_up()
