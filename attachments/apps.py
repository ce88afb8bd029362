from typing import Any

from django.apps import AppConfig
from django.core import checks

from ledger.errors import Misconfigured
from ledger.runtime.conf import options


class AttachmentsConfig(AppConfig):
    name = "attachments"
    verbose_name = "Community"


@checks.register
def check_clamd_address(**kwargs: Any) -> list[checks.Error]:
    from attachments.scans import clamd

    try:
        if options.clamd_address:
            clamd.parse(options.clamd_address)
    except Misconfigured as error:
        return [checks.Error(error.message, id="attachments.E001")]
    return []
