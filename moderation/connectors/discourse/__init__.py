"""Discourse: its webhooks, its admin API and its review queue."""

import json
from collections.abc import Iterable, Iterator, Mapping

from moderation.connectors.discourse import enforcer, walks
from moderation.connectors.discourse.translator import Translator
from moderation.connectors.interface import Cursor, Instruction, Manual, Page, Platform, Site, has_signature, platform
from moderation.connectors.records import FLAG, POST, THREAD, USER, Deletion, Fetch, Post, Record, Ref
from moderation.connectors.session import KeyRefused, segment
from moderation.member_pages.messages import Letter

# Their bodies need not show what happened, and the event's name is not signed, so it only prompts a look.
DOUBTFUL = ("_destroyed", "_recovered", "_anonymized")
# Moderators may not read it, and to them much that exists is a 404.
FOR_ADMINS = "/admin/badges.json"
NEEDS = {
    FOR_ADMINS: "The key cannot use the admin API. Its user must be an admin, and its scope global.",
    "/review.json": "The key cannot read the review queue. Its user must be an admin, and its scope global.",
    "/posts.json": "The key cannot read posts. Its scope must be global.",
}


@platform
class Discourse(Platform):
    name = "discourse"
    title = "Discourse"
    probe = FOR_ADMINS
    username_help = "The admin whom the key acts as. If left empty, it is system."
    key_steps = (
        "In Discourse, open /admin/api/keys and add a key.",
        "Choose the user level Single User, the user system, and the scope Global.",
    )
    webhook_steps = (
        "In Discourse, open /admin/api/web_hooks and add a webhook.",
        "Paste the payload URL and the secret.",
        "Choose to be sent everything, tick Active, and save.",
    )
    cautions = {"anonymise": "Discourse replaces the name and e-mail address for good. The member's posts stay there."}

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.read = Translator(site)

    def credentials(self) -> dict[str, str]:
        return {"Api-Key": self.site.api_key, "Api-Username": self.site.api_username or "system"}

    def check(self) -> list[str]:
        latest = self.http.request("GET", "/latest.json", query={"per_page": 1}, allow=[403, 404])
        if latest.status == 403:
            raise KeyRefused
        if latest.status == 404 or "topic_list" not in latest.json():
            return ["No Discourse answers at this address."]
        lacks = [lack for path, lack in NEEDS.items() if self.http.request("GET", path, allow=[403, 404]).status >= 400]
        # No post has the id 0, so a key that may write gets a 404, and nothing changes.
        if not lacks and self.http.request("PUT", "/posts/0/recover", allow=[403, 404]).status == 403:
            return ["The key can only read. Its scope must be global."]
        return lacks

    def is_signed(self, headers: Mapping[str, str], body: bytes, secret: str) -> bool:
        return has_signature(headers.get("X-Discourse-Event-Signature"), body, secret)

    def translate(self, headers: Mapping[str, str], body: bytes) -> Iterator[Record]:
        match json.loads(body):
            case {"post": subject}:
                ref, records = Ref(POST, str(subject["id"])), self.read.webhook_post(subject)
            case {"topic": subject}:
                ref, records = Ref(THREAD, str(subject["id"])), self.read.topic(subject)
            case {"user": subject}:
                ref, records = Ref(USER, str(subject["id"])), self.read.user(subject)
            case {"reviewable": {"target_type": "Post", "id": flag_id}}:
                # Who flagged it, and why, is not in the body.
                yield Fetch(Ref(FLAG, str(flag_id)))
                return
            case _:
                return
        yield from records
        if subject.get("is_warning") or headers.get("X-Discourse-Event", "").endswith(DOUBTFUL):
            yield Fetch(ref)

    def fetch(self, target: Ref) -> Iterable[Record]:
        their_id = segment(target.id)
        if target.type == FLAG:
            return self._flags(their_id)
        if target.type == POST:
            return self._post(their_id) or [Deletion(target)]
        if target.type == THREAD:
            topic = self.http.find(f"/t/{their_id}.json")
            return self.read.topic(topic) if topic else [Deletion(target)]
        user = self.http.find(f"/admin/users/{their_id}.json")
        return self.read.user(user) if user else [Deletion(target)]

    def _post(self, post_id: str) -> list[Record]:
        if not (post := self.http.find(f"/posts/{post_id}.json")):
            return []
        # Only its topic says whether a post is private.
        if topic := self.http.find(f"/t/{segment(post['topic_id'])}.json"):
            return [*self.read.topic(topic), *self.read.post(post, private=topic["archetype"] != "regular")]
        return [Deletion(Ref(THREAD, str(post["topic_id"]))), *self.read.post(post, private=True)]

    def _flags(self, flag_id: str) -> Iterable[Record]:
        if not (found := self.http.find(f"/review/{flag_id}.json")):
            return []
        flagged = found["reviewable"]
        evidence = self._post(segment(flagged["target_id"]))
        if not any(isinstance(one, Post) for one in evidence):
            evidence = self.read.quoted_post(flagged)
        return self.read.flags(flagged, found, evidence)

    def backfill(self, cursor: Cursor) -> Page:
        return walks.Walks(self.http, self.read).everything(cursor)

    def poll(self, cursor: Cursor) -> Page:
        return walks.Walks(self.http, self.read).poll(cursor)

    def enforce(self, instruction: Instruction) -> Manual | None:
        return enforcer.Enforcer(self.http, self.site, instruction).run()

    def tell(self, member_id: str, letter: Letter) -> None:
        username = self.http.get(f"/admin/users/{segment(member_id)}.json")["username"]
        message = {"title": letter.subject, "raw": enforcer.as_text(letter.text)}
        self.http.request(
            "POST", "/posts.json", form=message | {"archetype": "private_message", "target_recipients": username}
        )
