from django.apps import AppConfig
from django.core import checks

from ledger.operations.catalog.checks import check_event_types


class CatalogConfig(AppConfig):
    name = "ledger.operations.catalog"

    def ready(self) -> None:
        checks.register(check_event_types)
