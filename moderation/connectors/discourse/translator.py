"""Discourse's JSON as records. Only the fields named here go any further."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Literal

from django.utils import timezone
from msgspec import UNSET

from moderation.connectors.interface import Site
from moderation.connectors.markup import text_of
from moderation.connectors.records import (
    POST,
    THREAD,
    Deletion,
    Fetch,
    Flag,
    Member,
    Post,
    Record,
    Ref,
    Restriction,
    Thread,
    Warned,
)
from moderation.connectors.session import Json, segment

SMALL_ACTION, WHISPER = 3, 4
REASONS = {3: "off-topic", 4: "inappropriate", 7: "something else", 8: "spam", 9: "needs approval", 10: "illegal"}
OUTCOMES: dict[int, Literal["upheld", "dismissed"]] = {1: "upheld", 2: "dismissed"}
# A suspension must have an end, so one for ever is given as centuries.
FOR_EVER = timedelta(days=100 * 365)
OUR_WARNING = "A warning from the moderators, reference "


class Translator:
    def __init__(self, site: Site) -> None:
        self.site = site

    def user(self, user: Json, *, listed: bool = False) -> Iterator[Record]:
        member = Member(
            id=str(user["id"]),
            created_at=moment(user.get("created_at")),
            url=f"{self.site.url}/u/{segment(user['username'])}",
            username=user["username"],
            email=user.get("email", UNSET),
            display_name=user.get("name", UNSET),
            bio=user.get("bio_raw", UNSET),
        )
        yield member
        # Silenced or suspended, the member cannot post.
        penalties = [
            (end, name, reason)
            for name, reason in (("suspended", "suspend_reason"), ("silenced", "silence_reason"))
            if (end := moment(user.get(f"{name}_till"))) and end > timezone.now()
        ]
        if not penalties:
            yield Restriction(member.ref, "suspend", False, partial=listed)
            return
        end, name, reason = max(penalties)
        why, by = user.get(f"full_{reason}") or user.get(reason), (user.get(f"{name}_by") or {}).get("username")
        yield Restriction(member.ref, "suspend", True, moment(user.get(f"{name}_at")), end_of(end), why, by, listed)

    def topic(self, topic: Json) -> Iterator[Record]:
        author = topic.get("user_id") or next((poster["user_id"] for poster in topic.get("posters", ())), None)
        thread = self._thread(topic["id"], topic["title"], topic, author, private=topic["archetype"] != "regular")
        yield thread
        yield from _removal(thread.ref, topic)
        yield Restriction(thread.ref, "lock", bool(topic["closed"]))
        if topic.get("is_warning") and not topic["title"].startswith(OUR_WARNING):
            details = topic.get("details", {})
            by, at = details.get("created_by", {}).get("username"), thread.created_at or timezone.now()
            for member in details.get("allowed_users", ()):
                if member["id"] != author:
                    yield Warned(f"{thread.id}:{member['id']}", str(member["id"]), at, topic["title"], by)

    def _thread(self, topic_id: int, title: str, source: Json, author: int | None, *, private: bool) -> Thread:
        return Thread(
            id=str(topic_id),
            created_at=moment(source["created_at"]),
            url=f"{self.site.url}/t/{topic_id}",
            author_id=_id(author),
            private=private,
            title=title,
            category_id=_id(source["category_id"]) if "category_id" in source else UNSET,
        )

    def webhook_post(self, post: Json) -> Iterator[Record]:
        ref = Ref(POST, str(post["id"]))
        if "raw" not in post or "topic_archetype" not in post:
            # Older releases send neither.
            yield Fetch(ref)
            return
        yield from self.post(post, private=post["topic_archetype"] != "regular")
        if post["post_number"] == 1 and post.get("deleted_at"):
            yield Fetch(Ref(THREAD, str(post["topic_id"])))

    def listed_post(self, post: Json, *, private: bool) -> Iterator[Record]:
        """The list of topics leaves some out, such as those of muted categories. Their first posts stand in."""
        if post["post_number"] == 1 and post.get("topic_title"):
            yield self._thread(post["topic_id"], post["topic_title"], post, post.get("user_id"), private=private)
        yield from self.post(post, private=private)

    def post(self, post: Json, *, private: bool) -> Iterator[Record]:
        if post.get("post_type") == SMALL_ACTION:
            return
        created, updated = datetime.fromisoformat(post["created_at"]), datetime.fromisoformat(post["updated_at"])
        # An edit in the first minutes makes no new version.
        is_edited = post.get("version", 1) > 1 or updated - created > timedelta(seconds=1)
        record = Post(
            id=str(post["id"]),
            created_at=created,
            edited_at=updated if is_edited else created,
            url=f"{self.site.url}/p/{post['id']}",
            author_id=_id(post.get("user_id")),
            private=private or post.get("post_type") == WHISPER,
            thread_id=str(post["topic_id"]),
            # When an author deletes a post, a notice takes the place of its text.
            body=None if post.get("user_deleted") else post["raw"],
        )
        yield record
        if post.get("user_deleted"):
            yield Deletion(record.ref, at=moment(post.get("deleted_at")) or updated)
        else:
            # The first post's deletion is its topic's.
            yield from _removal(record.ref, post | {"deleted_at": None} if post["post_number"] == 1 else post)

    def quoted_post(self, flagged: Json) -> list[Record]:
        """For a flagged post that is gone. Nothing says any more whether it was private."""
        post = Post(
            id=str(flagged["target_id"]),
            created_at=moment(flagged.get("target_created_at")),
            author_id=_id(flagged.get("target_created_by_id")),
            private=True,
            thread_id=str(flagged["topic_id"]),
            body=flagged.get("raw"),
        )
        return [post, Deletion(post.ref)]

    def flags(self, flagged: Json, answer: Json, evidence: Sequence[Record] = ()) -> Iterator[Flag]:
        """One reviewable holds all of a post's flags. The `answer` that gave it has their details."""
        for score in answer.get("reviewable_scores", ()):
            if score["id"] in flagged["reviewable_score_ids"]:
                status = score.get("status") or flagged["status"]
                yield Flag(
                    id=str(flagged["id"]),
                    target=Ref(POST, str(flagged["target_id"])),
                    reporter_id=str(score["user_id"]),
                    at=datetime.fromisoformat(score["created_at"]),
                    reason=REASONS.get(score["score_type_id"], "other"),
                    details=_details(score, answer),
                    outcome=OUTCOMES.get(status, "closed") if status else None,
                    evidence=evidence,
                )


def _details(score: Json, answer: Json) -> str | None:
    """A reporter's words start a conversation with the staff. Only Discourse's own flags have a `reason`."""
    conversations = {one["id"]: one["conversation_post_ids"] for one in answer.get("reviewable_conversations", ())}
    excerpts = {one["id"]: one["excerpt"] for one in answer.get("conversation_posts", ())}
    post_ids = conversations.get(score.get("reviewable_conversation_id"))
    return text_of((excerpts.get(post_ids[0]) if post_ids else score.get("reason")) or "") or None


def _removal(ref: Ref, source: Json) -> Iterator[Record]:
    at, removed = moment(source.get("deleted_at")), is_removed(source)
    yield Deletion(ref, at is not None, at, removed)
    if removed:
        yield Restriction(ref, "hide", True, at, by=source["deleted_by"].get("username"))
    elif at is None:
        # We hide a first post by a flag, which its author's edit lifts.
        yield Restriction(ref, "hide", bool(source.get("hidden")), author_can_lift=source.get("post_number") == 1)


def is_removed(source: Json) -> bool:
    """Whether a post or topic was deleted by somebody other than its author."""
    by = (source.get("deleted_by") or {}).get("id")
    return bool(source.get("deleted_at")) and not source.get("user_deleted") and by not in (None, source.get("user_id"))


def moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def end_of(till: datetime) -> datetime | None:
    return None if till - timezone.now() > FOR_EVER else till


def _id(number: int | None) -> str | None:
    return None if number is None else str(number)
