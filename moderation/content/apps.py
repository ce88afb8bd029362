from django.apps import AppConfig


class ContentConfig(AppConfig):
    name = "moderation.content"
    verbose_name = "Community"
