"""The keyed hashes of texts go with the texts."""

from collections.abc import Sequence

from django.db.models import QuerySet

from ledger import retention
from ledger.models import DataKey
from moderation.automation.models import Entry


def _hashed(keys: Sequence[DataKey]) -> QuerySet[Entry]:
    return Entry.objects.filter(target__in=[key.stream for key in keys], digest__isnull=False)


@retention.erasure_steps.register
def forget_digests(keys: Sequence[DataKey]) -> None:
    _hashed(keys).update(digest=None)


@retention.leftover_checks.register
def digests_remain(keys: Sequence[DataKey]) -> bool:
    return _hashed(keys).exists()
