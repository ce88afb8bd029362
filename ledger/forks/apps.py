from django.apps import AppConfig


class ForksConfig(AppConfig):
    name = "ledger.forks"
    verbose_name = "Ledger"
