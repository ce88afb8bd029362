import json
from collections import Counter

from moderation.content.models import Post
from tests.support.background import verify
from tests.support.facts import import_bicycles, shared_data
from tests.support.privacy import contents, erased, exported


def test_busiest_member_is_exported_and_erased_and_other_posts_are_unchanged():
    import_bicycles()
    before = {post_id: rest for post_id, *rest in Post.objects.values_list("id", "author_user_id", "body", "version")}
    ((busiest, _),) = Counter(author for author, *_ in before.values() if author).most_common(1)
    theirs = {post_id for post_id, (author, *_) in before.items() if author == busiest}
    source = map(json.loads, shared_data("bicycles-meta/events.jsonl").read_bytes().splitlines())
    revisions = Counter(
        (line["aggregate_id"], line["payload"]["body"])
        for line in source
        if line["aggregate_id"] in theirs and "body" in line["payload"]
    )

    posts = contents(exported(busiest))["data/posts.json"]
    assert Counter((row["post_id"], row["body"]) for row in posts) == revisions

    assert erased("user", busiest).erased["post"] == len(theirs)
    for post_id in theirs:
        before[post_id][1] = None
    assert {
        row[0]: list(row[1:]) for row in Post.objects.values_list("id", "author_user_id", "body", "version")
    } == before
    assert verify()["ok"]
