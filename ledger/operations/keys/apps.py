from django.apps import AppConfig


class KeysConfig(AppConfig):
    name = "ledger.operations.keys"
    verbose_name = "Operations"
