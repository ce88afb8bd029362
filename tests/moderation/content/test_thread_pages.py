from django.contrib.admin.utils import quote
from django.urls import reverse

from ledger.recorder import record
from moderation.content import thread_pages
from tests.support.facts import post, thread

MARKUP = "<img src=x onerror=alert(1)>"


def walk(first, side, argument):
    pages = [first]
    while key := getattr(pages[-1], side):
        pages.append(thread_pages.page_of("t1", **{argument: key}))
    return [[post.id for post in page.posts] for page in pages]


def test_every_post_comes_once_and_in_order_from_either_end_though_many_share_a_time():
    ids = [f"p{n:03}" for n in range(130)]
    record(*[post(ids[n], occurred_at=f"2020-01-0{1 + n // 60}T00:00:00Z") for n in reversed(range(130))])
    record(post("elsewhere", thread_id="t2"))
    assert walk(thread_pages.page_of("t1"), "later", "start") == [ids[:50], ids[50:100], ids[100:]]
    assert walk(thread_pages.page_of("t1", end=True), "earlier", "before") == [ids[80:], ids[30:80], ids[:30]]


def test_long_posts_are_whole_and_fewer_to_a_page():
    body = "word " * 30_000
    record(*[post(f"p{n}", body) for n in range(5)])
    first = thread_pages.page_of("t1")
    assert (first.posts[0].body, walk(first, "later", "start")) == (body, [["p0", "p1"], ["p2", "p3"], ["p4"]])


def test_thread_opens_whatever_its_ids_and_text_and_only_at_its_own_posts(admin_as):
    name, moderator = f"a/b_{MARKUP}", admin_as("moderator")
    record(thread(name, MARKUP), post(name, MARKUP, author=name, thread_id=name), post("p2", thread_id="unsent"))
    url = reverse("admin:content_read_thread", args=[quote(name)])
    page = moderator.get(url, {"from": name})
    assert (page.status_code, "&lt;img" in page.text, "<img src=x" in page.text) == (200, True, False)
    assert moderator.get(url, {"from": "p2"}).status_code == 404
    others = [moderator.get(reverse("admin:content_read_thread", args=[each])) for each in ("unsent", "absent")]
    assert [page.status_code for page in others] == [200, 404]
