from django.apps import AppConfig


class ConnectorsConfig(AppConfig):
    name = "moderation.connectors"
    verbose_name = "Platforms"
