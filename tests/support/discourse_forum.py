"""What members and moderators do on a stand-in for Discourse.

Each change queues in `hooks` what Discourse would send. Nothing is sent until a test does it.
"""

import hmac
import json
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import NamedTuple

SYSTEM = {"id": -1, "username": "system"}
MODERATOR = {"id": 900_000, "username": "mod"}
IP_ADDRESS = "203.0.113.77"


class Hook(NamedTuple):
    name: str
    body: bytes

    def headers(self, secret):
        signature = hmac.digest(secret.encode(), self.body, "sha256").hex()
        return {"X-Discourse-Event": self.name, "X-Discourse-Event-Signature": f"sha256={signature}"}


def stamp(moment=None):
    return (moment or datetime.now(UTC)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def days_ago(days):
    return stamp(datetime.now(UTC) - timedelta(days=days))


class Forum:
    """What members and moderators do there."""

    def __init__(self):
        self.users, self.topics, self.posts, self.reviewables, self.scores = {}, {}, {}, {}, {}
        self.messages = {}
        self.hooks, self.post_ids, self._ids, self._last = [], [], {}, datetime.now(UTC)

    def now(self):
        """Discourse's times are in milliseconds, and no two changes here share one."""
        while (moment := datetime.now(UTC)) < self._last + timedelta(milliseconds=1):
            pass
        self._last = moment
        return stamp(moment)

    def _next(self, kind):
        return next(self._ids.setdefault(kind, count(1)))

    def send(self, name, subject):
        kind = name.split("_")[0]
        shown = self.shown_post(subject, in_hook=True) if kind == "post" else subject
        self.hooks.append(Hook(name, json.dumps({kind: shown}).replace("<", "\\u003c").encode()))

    def add_user(self, username, at=None):
        user = {"id": self._next("user"), "username": username, "name": None, "email": f"{username}@example.org"}
        self.users[user["id"]] = user = user | {"created_at": at or self.now(), "ip_address": IP_ADDRESS}
        self.send("user_created", user)
        return user

    def add_topic(self, author, title, at=None, *, to=None, **more):
        topic = {
            "id": self._next("topic"),
            "title": title,
            "user_id": author and author["id"],
            "created_at": at or self.now(),
            "archetype": "private_message" if to else "regular",
            "category_id": None if to else 4,
            **{"closed": False, "deleted_at": None, "deleted_by": None, "highest_post_number": 0},
        }
        self.topics[topic["id"]] = topic = topic | more
        self.send("topic_created", topic)
        topic["details"] = {"created_by": author, "allowed_users": [author, to] if to else []}
        return topic

    def add_post(self, author, topic, raw, at=None, **more):
        topic["highest_post_number"] += 1
        at = at or self.now()
        post = {
            **{"id": self._next("post"), "topic_id": topic["id"], "post_number": topic["highest_post_number"]},
            **{"user_id": author and author["id"], "raw": raw, "created_at": at, "updated_at": at, "version": 1},
            **{"post_type": 1, "hidden": False, "deleted_at": None, "user_deleted": False},
        }
        self.posts[post["id"]] = post = post | more
        self.post_ids.append(post["id"])
        self.send("post_created", post)
        return post

    def edit(self, post, raw, at=None):
        post.update(raw=raw, updated_at=at or self.now(), version=post["version"] + 1)
        self.send("post_edited", post)

    def rename(self, topic, title):
        topic["title"] = title
        self.send("topic_edited", topic)

    def destroy(self, thing, by=MODERATOR):
        """A topic and its first post go together."""
        for kind, each in self._together(thing):
            each.update(deleted_at=self.now(), deleted_by=by)
            self.send(f"{kind}_destroyed", each)

    def recover(self, thing):
        for kind, each in self._together(thing):
            each.update(deleted_at=None, deleted_by=None)
            self.send(f"{kind}_recovered", each)

    def _together(self, thing):
        if thing.get("post_number", 1) > 1:
            return [("post", thing)]
        topic = self.topics[thing.get("topic_id", thing["id"])]
        firsts = [one for one in self.posts.values() if (one["topic_id"], one["post_number"]) == (topic["id"], 1)]
        return [("topic", topic), *(("post", one) for one in firsts)]

    def suspend(self, user, till, reason, by=MODERATOR):
        user.update(suspended_till=till, suspended_at=self.now(), suspend_reason=reason, suspended_by=by)
        self.send("user_suspended", {name: value for name, value in user.items() if name != "suspended_by"})

    def unsuspend(self, user):
        for name in ("suspended_till", "suspended_at", "suspend_reason", "suspended_by"):
            user.pop(name, None)
        self.send("user_unsuspended", user)

    def flag(self, post, reporter, type_id=8, message=None):
        """All of a post's flags share one reviewable, and its webhooks say nothing of who flagged or why."""
        flagged = next((one for one in self.reviewables.values() if one["target_id"] == post["id"]), None)
        if flagged is None:
            flagged = {
                **{"id": self._next("reviewable"), "type": "ReviewableFlaggedPost", "status": 0, "version": 0},
                **{"target_type": "Post", "target_id": post["id"], "topic_id": post["topic_id"], "raw": post["raw"]},
                **{"target_created_by_id": post["user_id"], "reviewable_score_ids": []},
            }
            self.reviewables[flagged["id"]] = flagged
            self.send("reviewable_created", flagged)
        score = {"id": self._next("score"), "user_id": reporter["id"], "score_type_id": type_id, "status": 0}
        self.scores[score["id"]] = score | {"created_at": self.now()}
        if message:
            self.messages[score["id"]] = message
            self.scores[score["id"]]["reviewable_conversation_id"] = score["id"]
        flagged["reviewable_score_ids"].append(score["id"])
        flagged["status"] = 0
        self.send("reviewable_score_updated", flagged)
        return flagged

    def decide(self, flagged, status):
        flagged.update(status=status, version=flagged["version"] + 1)
        for score_id in flagged["reviewable_score_ids"]:
            self.scores[score_id]["status"] = self.scores[score_id]["status"] or status
        self.send("reviewable_transitioned_to", flagged)

    def shown_post(self, post, *, in_hook=False, in_list=False):
        """Only a webhook says whether a post is private."""
        topic = self.topics[post["topic_id"]]
        about = {"topic_title": topic["title"], "category_id": topic["category_id"]} if in_hook or in_list else {}
        return post | about | ({"topic_archetype": topic["archetype"]} if in_hook else {})
