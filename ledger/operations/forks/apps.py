from django.apps import AppConfig


class ForksConfig(AppConfig):
    name = "ledger.operations.forks"
    verbose_name = "Ledger"
