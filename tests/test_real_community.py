import json
from collections import Counter

from ledger.identity.models import Member
from ledger.integrity import replay
from ledger.jobs import services
from moderation.content.models import Post, Thread
from tests.support.background import verify
from tests.support.database import count_events, sql
from tests.support.facts import import_bicycles, shared_data


def test_thirteen_years_import_once_verify_and_replay_identically():
    expected = json.loads(shared_data("bicycles-meta/expected.json").read_text())
    assert (import_bicycles().added, import_bicycles().added, count_events()) == (expected["events"], 0, 8020)
    assert verify() == {"ok": True, "events": 8020, "size": 8020}

    posts = Counter(Post.objects.values_list("thread_id", flat=True))
    threads = {
        thread.id: {"title": " ".join(thread.title.split()), "posts": posts[thread.id]}
        for thread in Thread.objects.all()
    }
    for thread in expected["threads"].values():
        thread["title"] = " ".join(thread["title"].split())
    assert (Member.objects.count(), posts.total(), threads) == (
        expected["users"],
        expected["posts"],
        expected["threads"],
    )

    def rows():
        return [list(model.objects.order_by("id").values()) for model in (Member, Thread, Post)]

    before = rows()
    sql("TRUNCATE identity_member, content_thread, content_post")
    services.run_here("replay", **replay.params_for())
    assert rows() == before
