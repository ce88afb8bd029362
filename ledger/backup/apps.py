from django.apps import AppConfig


class BackupConfig(AppConfig):
    name = "ledger.backup"
    verbose_name = "Operations"
