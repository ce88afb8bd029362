from django.apps import AppConfig


class JobsConfig(AppConfig):
    name = "ledger.jobs"
    verbose_name = "Operations"
