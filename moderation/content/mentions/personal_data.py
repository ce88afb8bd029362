"""Whom a post mentioned follows from its text, so it goes when the text does."""

from collections.abc import Sequence

from ledger import retention
from ledger.models import DataKey
from ledger.notifications import services
from moderation.content.events import POST
from moderation.content.mentions.subscribers import occasion_of
from moderation.content.models import Post


@retention.erasure_steps.register
def withdraw_mentions(keys: Sequence[DataKey]) -> None:
    post_ids = [key.aggregate_id for key in keys if key.aggregate_type == POST]
    if erased := list(Post.objects.filter(id__in=post_ids, body=None).values_list("id", flat=True)):
        services.withdraw(occasions=[occasion_of(post_id) for post_id in erased])
