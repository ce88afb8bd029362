from django.apps import AppConfig


class AutomationConfig(AppConfig):
    name = "moderation.automation"
    verbose_name = "Automations"
