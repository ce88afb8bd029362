from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules


class NotificationsConfig(AppConfig):
    name = "ledger.notifications"

    def ready(self) -> None:
        # An app says whom to notify of what in its own `notices` module.
        autodiscover_modules("notices")
