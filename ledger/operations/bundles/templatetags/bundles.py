import shlex
from collections.abc import Iterable

from django import template

from ledger.jobs.models import Job
from ledger.operations.bundles import tasks
from ledger.runtime import file_storage

register = template.Library()


@register.simple_tag
def verify_command(keys: Iterable[object]) -> str:
    return shlex.join(["modledger", "verify", "--bundle", "FILE", "--key", " ".join(map(str, keys))])


@register.filter
def has_file(job: Job) -> bool:
    return file_storage.exists(tasks.file_of(job))
