from importlib import import_module

from django.apps import AppConfig
from django.contrib.admin import apps as admin


class ProcessesConfig(AppConfig):
    """The commands that start processes: `up`, `web`, `worker` and `beat`."""

    name = "config"

    def ready(self) -> None:
        import_module("config.celery")


class AdminConfig(admin.AdminConfig):
    default_site = "ledger.site.admin_site.LedgerSite"
