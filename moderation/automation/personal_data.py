"""The keyed hashes of texts go with the texts. Exports say what they leave out."""

from collections.abc import Sequence

from django.db.models import QuerySet
from django.utils.translation import gettext_noop

from ledger import retention
from ledger.member_export import Withheld, withheld
from ledger.models import DataKey
from moderation.automation.models import Entry

withheld.add(
    "automations",
    Withheld(
        gettext_noop(
            "Any scores that software gave your content, and any matches of automations that led to no decision"
        ),
        gettext_noop("They would show how to evade the community's filters. Ask its privacy officer about them."),
    ),
)


def _hashed(keys: Sequence[DataKey]) -> QuerySet[Entry]:
    return Entry.objects.filter(target__in=[key.stream for key in keys], digest__isnull=False)


@retention.erasure_steps.register
def forget_digests(keys: Sequence[DataKey]) -> None:
    _hashed(keys).update(digest=None)


@retention.leftover_checks.register
def digests_remain(keys: Sequence[DataKey]) -> bool:
    return _hashed(keys).exists()
