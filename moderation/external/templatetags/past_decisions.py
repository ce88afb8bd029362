"""What became of a preview's file, which its stored result cannot say."""

from django import template

from ledger.jobs.models import Job
from ledger.runtime import file_storage
from moderation.external import tasks

register = template.Library()


@register.filter
def import_job(preview: Job) -> Job | None:
    return Job.objects.filter(kind=tasks.IMPORT, params__upload=preview.params["upload"]).order_by("id").first()


@register.filter
def can_import(preview: Job) -> bool:
    """One filter, because a template's `and` would swallow an outage of the storage and call the file gone."""
    return bool(preview.result.get("changes")) and file_storage.exists(preview.params["upload"])
