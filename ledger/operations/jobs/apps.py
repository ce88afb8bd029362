from django.apps import AppConfig


class JobPagesConfig(AppConfig):
    name = "ledger.operations.jobs"
    label = "job_pages"
