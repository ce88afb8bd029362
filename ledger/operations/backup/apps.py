from django.apps import AppConfig


class BackupConfig(AppConfig):
    name = "ledger.operations.backup"
    verbose_name = "Operations"
