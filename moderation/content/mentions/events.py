from ledger.payloads import Id, Payload
from ledger.registry import aggregate, event

# Its id is the post's.
MENTIONS = aggregate("mention.fanout", read_permission="content.view_post")


@event("mention.fanout_limited", on=MENTIONS, says="mentioned more members than one post may notify", first=True)
class FanoutLimited(Payload):
    """Only the first members that a post mentions were notified."""

    post_id: Id
    thread_id: Id
    limit: int
    mentioned: int
    dropped: int
