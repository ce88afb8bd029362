from django.apps import AppConfig


class ArchiveConfig(AppConfig):
    name = "ledger.operations.archive"
    verbose_name = "Operations"
