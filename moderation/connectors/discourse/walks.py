"""Paging through Discourse's lists, one request a page.

No list gives what changed since a time. So a polling pass reads the newest of everything, and then a few more pages
of a sweep through the whole forum, which finds the edits and deletions whose webhooks were lost.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise

from moderation.connectors.discourse.translator import Json, Translator
from moderation.connectors.interface import Cursor, Page
from moderation.connectors.records import FLAG, POST, USER, Entity, Fetch, Record, Ref, Unlisted
from moderation.connectors.session import Session

# With the four for what is new, a pass takes a third of the 60 requests that Discourse allows in a minute.
SWEPT_PAGES = 16
# How many missing ids are looked up beside each listed one, and so past the newest.
LONGEST_GAP = 200
MOST_OPEN_FLAGS = 100_000
# A page's records, and where the next page starts, or None after the last.
Step = tuple[Iterable[Record], Cursor | None]


class Walks:
    def __init__(self, http: Session, read: Translator) -> None:
        self.http, self.read = http, read
        self.estimate: int | None = None

    def everything(self, cursor: Cursor) -> Page:
        """Open flags come first, so that moderators can begin."""
        lists: list[Callable[[Cursor], Step]] = [self._flags, self._users, self._topics, self._posts]
        if self.read.site.private_messages:
            lists.append(lambda place: self._posts(place, private=True))
        index = min(cursor.get("list", 0), len(lists) - 1)
        found, place = lists[index](cursor.get("place", {}))
        following = {"list": index + (place is None), "place": place or {}, "read": cursor.get("read", 0)}
        records = list(found)
        # The newest post's id is about how many there are.
        total = self.estimate and cursor.get("read", 0) + self.estimate
        following["read"] += sum(isinstance(one, Entity) for one in records)
        return Page(records, following, following["list"] < len(lists), total)

    def poll(self, cursor: Cursor) -> Page:
        newest: list[Callable[[Cursor], tuple[Iterable[Record], Cursor]]] = [
            lambda _: (self._users({}, ascending=False)[0], {}),
            lambda _: (self._topics({}, ascending=False)[0], {}),
            self._new_posts,
            lambda _: (self._flags({}, newest=True)[0], {}),
        ]
        step = cursor.get("step", 0)
        if step < len(newest):
            found, changes = newest[step](cursor)
            return Page(list(found), cursor | {"step": step + 1} | changes, more=True)
        page = self.everything(cursor.get("sweep", {}))
        more = page.more and step + 1 < len(newest) + SWEPT_PAGES
        return Page(
            page.records, cursor | {"step": step + 1 if more else 0, "sweep": page.cursor if page.more else {}}, more
        )

    def _new_posts(self, cursor: Cursor) -> tuple[Iterable[Record], Cursor]:
        """Back to the newest that the last pass saw."""
        posts = self._page_of_posts(cursor.get("before"), private=False)
        ids = [post["id"] for post in posts]
        records = chain.from_iterable(self.read.listed_post(post, private=False) for post in posts)
        top = max([cursor.get("top", 0), *ids])
        if ids and min(ids) > cursor.get("seen", top):
            return records, {"step": cursor["step"], "before": min(ids), "top": top}
        return records, {"before": None, "top": top, "seen": top}

    def _users(self, place: Cursor, *, ascending: bool = True) -> Step:
        page = place.get("page", 1)
        query = {"page": page, "order": "created", "asc": "true" if ascending else None, "show_emails": "true"}
        users = self.http.get("/admin/users/list/active.json", query)
        records = chain.from_iterable(self.read.user(user, listed=True) for user in users)
        ids = [place.get("last", 0), *(user["id"] for user in users if user["id"] > 0)]
        # In a forum that was imported, ids are not in the order of time, and their gaps mean nothing.
        if ascending and ids == sorted(ids):
            records = chain(records, _gaps(USER, ids if users else [ids[0], ids[0] + LONGEST_GAP]))
        return records, {"page": page + 1, "last": ids[-1]} if users else None

    def _topics(self, place: Cursor, *, ascending: bool = True) -> Step:
        page = place.get("page", 0)
        query = {"order": "created", "ascending": str(ascending).lower(), "page": page, "per_page": 100}
        listed = self.http.get("/latest.json", query)["topic_list"]
        has_more = listed["topics"] and listed.get("more_topics_url")
        return chain.from_iterable(map(self.read.topic, listed["topics"])), {"page": page + 1} if has_more else None

    def _posts(self, place: Cursor, *, private: bool = False) -> Step:
        before = place.get("before")
        posts = self._page_of_posts(before, private=private)
        records = chain.from_iterable(self.read.listed_post(post, private=private) for post in posts)
        ids = sorted(post["id"] for post in posts)
        if not private:
            top = max(ids, default=0)
            self.estimate = None if before else top
            records = chain(records, _gaps(POST, [*(ids or [0]), before or top + LONGEST_GAP]))
        return records, {"before": ids[0]} if ids else None

    def _page_of_posts(self, before: int | None, *, private: bool) -> list[Json]:
        found = self.http.get("/private-posts.json" if private else "/posts.json", {"before": before} if before else {})
        posts = found["private_posts"] if "private_posts" in found else found["latest_posts"]
        return [post for post in posts if before is None or post["id"] < before]

    def _flags(self, place: Cursor, *, newest: bool = False) -> Step:
        offset = place.get("offset", 0)
        query = {"status": "pending", "offset": offset, "sort_order": "created_at" if newest else None}
        found = self.http.get("/review.json", query)
        listed, open_here = found["reviewables"], set(self.read.site.known(FLAG, "", MOST_OPEN_FLAGS))
        records: list[Record] = []
        for one in listed:
            if str(one["id"]) in open_here:
                records += self.read.flags(one, found.get("reviewable_scores", []))
            elif one.get("target_type") == "Post":
                records.append(Fetch(Ref(FLAG, str(one["id"]))))
        seen = [*place.get("seen", []), *(str(one["id"]) for one in listed)]
        if listed and found["meta"].get("load_more_reviewables"):
            return records, {"offset": offset + len(listed), "seen": seen}
        # Those that are no longer pending were decided there.
        return [*records, *(Fetch(Ref(FLAG, flag_id)) for flag_id in open_here.difference(seen))], None


def _gaps(kind: str, ids: list[int]) -> Iterator[Record]:
    for low, high in pairwise(ids):
        ends = {*range(low + 1, min(high, low + LONGEST_GAP)), *range(max(low + 1, high - LONGEST_GAP), high)}
        yield from (Unlisted(Ref(kind, str(number))) for number in ends)
