from django.apps import AppConfig


class IdentityConfig(AppConfig):
    name = "ledger.identity"
    verbose_name = "People"
