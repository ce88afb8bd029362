"""What became of a preview's file, which its stored result cannot say."""

from django import template

from ledger.jobs.models import Job
from moderation.external import tasks, uploads

register = template.Library()


@register.filter
def import_job(preview: Job) -> Job | None:
    return Job.objects.filter(kind=tasks.IMPORT, params__upload=preview.params["upload"]).order_by("id").first()


@register.filter
def has_upload(preview: Job) -> bool:
    return uploads.exists(preview.params["upload"])
