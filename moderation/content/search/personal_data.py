"""Erased text leaves the index in the transaction that destroys its key."""

from collections.abc import Sequence

from ledger import db, retention
from ledger.formats.ids import stream_of
from ledger.models import DataKey
from moderation.content.events import POST, THREAD
from moderation.content.models import Post, Thread
from moderation.content.search.index_writer import SQL


@retention.erasure_steps.register
def unindex(keys: Sequence[DataKey]) -> None:
    # A destroyed key may have been somebody else's, such as an editor's for their metadata. The state tells.
    posts = Post.objects.filter(id__in=[key.aggregate_id for key in keys if key.aggregate_type == POST], body=None)
    threads = Thread.objects.filter(
        id__in=[key.aggregate_id for key in keys if key.aggregate_type == THREAD], title=None
    )
    post_streams = [stream_of(POST, post_id) for post_id in posts.values_list("id", flat=True)]
    thread_streams = [stream_of(THREAD, thread_id) for thread_id in threads.values_list("id", flat=True)]
    db.rows(SQL["remove"], [post_streams + thread_streams])
    db.rows(SQL["remove_titles"], [thread_streams])
