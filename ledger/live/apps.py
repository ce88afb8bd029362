from importlib import import_module

from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules


class LiveConfig(AppConfig):
    name = "ledger.live"

    def ready(self) -> None:
        import_module("ledger.live.wakeups")
        autodiscover_modules("channels")
