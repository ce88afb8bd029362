"""A connection's life, with its enforcements, on a stand-in for Discourse."""

from contextlib import contextmanager

from tests.benchmarks.scale.work import WHY
from tests.benchmarks.shapes import TEXT
from tests.support.discourse import FORBIDDEN, KEY, Discourse

FOLLOW_UPS = ("retry", "done", "give-up")


@contextmanager
def paused(work):
    """In the block it is paused, and an enforcement waits for a person. Afterwards it is deleted."""
    name = f"forum-{next(work.numbers)}"
    with Discourse() as forum:
        site = {"name": name, "platform": "discourse", "url": forum.url, "api_key": KEY}
        author, leaver = forum.add_user(f"{name}-author"), forum.add_user(f"{name}-leaver")
        topic = forum.add_topic(author, name)
        _, *replies = (forum.add_post(author, topic, TEXT) for _ in range(len(FOLLOW_UPS) + 2))
        work.steps("connections", site, "check", ("change", {"api_key": KEY}), "pause", "resume", "backfill")
        work.background()
        _send_webhook(work, name, forum, replies[0])
        _fail_to_hide(work, name, forum, replies)
        _anonymise(work, f"{name}:{leaver['id']}")
        work.post(f"connections/{name}/pause/")
        yield
        work.delete(f"connections/{name}/")
        # Under a name that was in use, it looks for the decisions that were never sent.
        with work.noting("(again)"):
            work.post("connections/", site)
            work.delete(f"connections/{name}/")
        work.background()


def _send_webhook(work, name, forum, post):
    forum.edit(post, f"{TEXT} again")
    hook, secret = forum.hooks[-1], work.post(f"connections/{name}/rotate-secret/")["webhook_secret"]
    sent = work.timer.client().post(f"/hooks/{name}/", hook.body, "application/json", headers=hook.headers(secret))
    assert sent.status_code == 200, sent.body


def _fail_to_hide(work, name, forum, posts):
    forum.faults = [("DELETE", "/posts", FORBIDDEN)] * len(posts)
    for post in posts:
        work.post("actions/", {"target_type": "post", "target_id": f"{name}:{post['id']}", "action": "hide", **WHY})
    work.background()
    _, *waiting = work.ann.get("enforcements/", connection=name, waiting="true").json()["results"]
    for enforcement, step in zip(waiting, FOLLOW_UPS, strict=True):
        work.post(f"enforcements/{enforcement['id']}/{step}/")


def _anonymise(work, member_id):
    erasure = work.steps("privacy/deletions", {"resource_type": "user", "resource_id": member_id}, "approve")
    work.background()
    for document in ("certificate", "proof"):
        work.get(f"privacy/deletions/{erasure['id']}/{document}/")
    work.post("anonymisations/", {"user_id": member_id})
    work.background()
