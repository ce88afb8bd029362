import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
# The worker starts through a Django command, and keeps its connections between tasks.
app = Celery("modledger", task_cls="ledger.broker:ContextTask", fixups=[])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
