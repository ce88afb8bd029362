from django.apps import AppConfig


class KeysConfig(AppConfig):
    name = "ledger.keys"
    verbose_name = "Operations"
