from django.apps import AppConfig


class DeliveryConfig(AppConfig):
    name = "ledger.delivery"
    verbose_name = "Delivery"
