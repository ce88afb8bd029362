"""Paging through Discourse's lists, one request a page.

No list gives what changed since a time. So a polling pass reads the newest of everything, and then a few more pages
of a sweep through the whole forum, which finds the edits and deletions whose webhooks were lost.
"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from moderation.connectors.discourse.translator import Translator
from moderation.connectors.interface import Cursor, Page
from moderation.connectors.passes import Stage, compare_flags, next_page, open_flags
from moderation.connectors.records import FLAG, POST, USER, Entity, Fetch, Record, Ref, Unlisted
from moderation.connectors.session import Json, Session

# With the four for what is new, a pass takes a third of the 60 requests that Discourse allows in a minute.
SWEPT_PAGES = 16
# How many missing ids are looked up beside each listed one, and so past the newest.
LONGEST_GAP = 200


class Walks:
    def __init__(self, http: Session, read: Translator) -> None:
        self.http, self.read = http, read

    def everything(self, cursor: Cursor) -> Page:
        """Open flags come first, so that moderators can begin."""
        stages = [
            Stage("flags", self._flags),
            Stage("users", self._users),
            Stage("topics", self._topics),
            Stage("posts", self._posts),
        ]
        if self.read.site.private_messages:
            stages.append(Stage("private", partial(self._posts, private=True)))
        page, before = next_page(cursor, stages), cursor.get("read", 0)
        read = before + sum(isinstance(one, Entity) for one in page.records) if page.more else 0
        return page._replace(cursor=page.cursor | {"read": read}, total=page.total and before + page.total)

    def poll(self, cursor: Cursor) -> Page:
        stages = [
            Stage("users", lambda _: self._users({}, ascending=False), most_pages=1),
            Stage("topics", lambda _: self._topics({}, ascending=False), most_pages=1),
            Stage("posts", self._new_posts),
            Stage("flags", partial(self._flags, newest=True)),
            Stage("sweep", self.everything, most_pages=SWEPT_PAGES),
        ]
        return next_page(cursor, stages)

    def _new_posts(self, cursor: Cursor) -> Page:
        """Back to the newest that the last pass saw."""
        records, ids = self._page_of_posts(cursor.get("before"), private=False)
        top = max([cursor.get("top", 0), *ids])
        if ids and "seen" in cursor and ids[0] > cursor["seen"]:
            return Page(records, cursor | {"before": ids[0], "top": top}, True)
        return Page(records, {"top": top, "seen": top}, False)

    def _users(self, cursor: Cursor, *, ascending: bool = True) -> Page:
        page = cursor.get("page", 1)
        query = {"page": page, "order": "created", "asc": "true" if ascending else None, "show_emails": "true"}
        users = self.http.get("/admin/users/list/active.json", query)
        records = [one for user in users for one in self.read.user(user, listed=True)]
        ids = [cursor.get("last", 0), *(user["id"] for user in users if user["id"] > 0)]
        # In a forum that was imported, ids are not in the order of time, and their gaps mean nothing.
        if ascending and ids == sorted(ids):
            records += _gaps(USER, ids if users else [ids[0], ids[0] + LONGEST_GAP])
        return Page(records, {"page": page + 1, "last": ids[-1]} if users else {}, bool(users))

    def _topics(self, cursor: Cursor, *, ascending: bool = True) -> Page:
        page = cursor.get("page", 0)
        query = {"order": "created", "ascending": str(ascending).lower(), "page": page, "per_page": 100}
        listed = self.http.get("/latest.json", query)["topic_list"]
        records = [one for topic in listed["topics"] for one in self.read.topic(topic)]
        more = bool(listed["topics"] and listed.get("more_topics_url"))
        return Page(records, {"page": page + 1} if more else {}, more)

    def _posts(self, cursor: Cursor, *, private: bool = False) -> Page:
        records, ids = self._page_of_posts(before := cursor.get("before"), private=private)
        top = max(ids, default=0)
        if not private:
            records += _gaps(POST, [*(ids or [0]), before or top + LONGEST_GAP])
        # The newest post's id is about how many there are.
        return Page(records, {"before": ids[0]} if ids else {}, bool(ids), None if before or private else top)

    def _page_of_posts(self, before: int | None, *, private: bool) -> tuple[list[Record], list[int]]:
        """Their records, and their ids in order."""
        found = self.http.get("/private-posts.json" if private else "/posts.json", {"before": before} if before else {})
        listed: list[Json] = found["private_posts"] if "private_posts" in found else found["latest_posts"]
        posts = [post for post in listed if before is None or post["id"] < before]
        records = [one for post in posts for one in self.read.listed_post(post, private=private)]
        return records, sorted(post["id"] for post in posts)

    def _flags(self, cursor: Cursor, *, newest: bool = False) -> Page:
        offset = cursor.get("offset", 0)
        query = {"status": "pending", "offset": offset, "sort_order": "created_at" if newest else None}
        found, open_here = self.http.get("/review.json", query), open_flags(self.read.site)
        listed = {str(one["id"]): one for one in found["reviewables"] if one.get("target_type") == "Post"}
        # More members may have flagged the same post.
        records = [flag for one in listed if one in open_here for flag in self.read.flags(listed[one], found)]
        seen = [*cursor.get("seen", []), *listed]
        more = found["reviewables"] and found["meta"].get("load_more_reviewables")
        if more and not newest:
            return Page(records, cursor | {"offset": offset + len(found["reviewables"]), "seen": seen}, True)
        # Only the whole list shows which were decided there.
        opened, closed, cursor = compare_flags(self.read.site, cursor, [*seen, *open_here] if more else seen)
        return Page([*records, *(Fetch(Ref(FLAG, one)) for one in opened + closed)], cursor, False)


def _gaps(kind: str, ids: list[int]) -> Iterator[Record]:
    for low, high in pairwise(ids):
        ends = {*range(low + 1, min(high, low + LONGEST_GAP)), *range(max(low + 1, high - LONGEST_GAP), high)}
        yield from (Unlisted(Ref(kind, str(number))) for number in ends)
