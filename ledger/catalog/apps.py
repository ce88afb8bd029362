from django.apps import AppConfig
from django.core import checks

from ledger.catalog.checks import check_event_types


class CatalogConfig(AppConfig):
    name = "ledger.catalog"

    def ready(self) -> None:
        checks.register(check_event_types)
