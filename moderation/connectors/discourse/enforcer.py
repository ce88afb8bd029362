"""Carrying out an order on Discourse. Each looks first, so a second attempt does nothing twice.

Requests are forms, since Discourse compares some switches with the text "true".
"""

import re
from collections.abc import Callable
from datetime import timedelta

from django.utils import timezone

from moderation.connectors.discourse.translator import FOR_EVER, OUR_WARNING, Json, end_of, is_removed, moment
from moderation.connectors.interface import Manual, Order, Site
from moderation.connectors.records import POST, THREAD
from moderation.connectors.session import Down, Session, segment

INAPPROPRIATE = 4
PENDING = 0
# The first that the queue offers is taken. None of them changes the post: that is for other orders.
UPHOLDING = ("agree_and_keep_hidden", "agree_and_keep_deleted", "agree_and_keep")
DISMISSING = ("disagree", "approve", "ignore_and_do_nothing")
SAME_END = timedelta(minutes=1)


class Enforcer:
    def __init__(self, http: Session, site: Site, order: Order) -> None:
        self.http, self.site, self.order, self.id = http, site, order, segment(order.target.id)

    def run(self) -> Manual | None:
        kind, target_type = self.order.kind, self.order.target.type
        if kind in ("hide", "restore") and target_type not in (POST, THREAD):
            what = "Clear" if kind == "hide" else "Put back"
            return Manual(f"Discourse cannot hide a profile. {what} the member's name and bio there.")
        calls: dict[str, Callable[[], Manual | None]] = {
            "hide": self._hide_post if target_type == POST else self._hide_thread,
            "restore": self._restore_post if target_type == POST else self._restore_thread,
            "lock": self._set_closed,
            "unlock": self._set_closed,
            "warn": self._warn,
            "suspend": self._suspend,
            "unsuspend": self._unsuspend,
            "close_flag": self._close_flag,
            "anonymise": self._anonymise,
        }
        return calls[kind]()

    def _hide_post(self) -> None:
        post = self.http.find(f"/posts/{self.id}.json")
        if post is None or post.get("user_deleted"):
            return
        if post["post_number"] > 1:
            # A soft deletion, which can be undone. A post that is only flagged comes back when its author edits it.
            if not post.get("deleted_at"):
                self.http.request("DELETE", f"/posts/{self.id}.json")
        elif not post["hidden"]:
            # Deleting a first post would take its topic along.
            flag = {"id": self.order.target.id, "post_action_type_id": INAPPROPRIATE, "take_action": "true"}
            self.http.request("POST", "/post_actions.json", form=flag)

    def _restore_post(self) -> None:
        post = self.http.get(f"/posts/{self.id}.json")
        if post["post_number"] > 1 and is_removed(post):
            self.http.request("PUT", f"/posts/{self.id}/recover")
        if post["hidden"]:
            self.http.request("PUT", f"/posts/{self.id}/unhide")

    def _hide_thread(self) -> None:
        if (topic := self.http.find(f"/t/{self.id}.json")) and not topic.get("deleted_at"):
            self.http.request("DELETE", f"/t/{self.id}.json")

    def _restore_thread(self) -> None:
        if is_removed(self.http.get(f"/t/{self.id}.json")):
            self.http.request("PUT", f"/t/{self.id}/recover")

    def _set_closed(self) -> None:
        closed = self.order.kind == "lock"
        if self.http.get(f"/t/{self.id}.json")["closed"] != closed:
            status = {"status": "closed", "enabled": str(closed).lower()}
            self.http.request("PUT", f"/t/{self.id}/status.json", form=status)

    def _warn(self) -> Manual | None:
        if self.order.statement is None:
            return Manual("The member was erased here, so there is no statement to send.")
        title = OUR_WARNING + self.order.id[-12:]
        if self.order.again:
            sent = self.http.get(f"/topics/private-messages-sent/{segment(self.site.api_username or 'system')}.json")
            if any(topic["title"] == title for topic in sent["topic_list"]["topics"]):
                return None
        message = {"archetype": "private_message", "target_recipients": self._user()["username"], "is_warning": "true"}
        self.http.request("POST", "/posts.json", form=message | {"title": title, "raw": as_text(self.order.statement)})
        return None

    def _suspend(self) -> None:
        order, user = self.order, self._user()
        until = order.until or timezone.now() + 10 * FOR_EVER
        if (till := moment(user.get("suspended_till"))) and till > timezone.now():
            is_same = abs(till - until) < SAME_END or (order.until is None and end_of(till) is None)
            # A new decision never shortens what a moderator there has set.
            if is_same or (order.statement and till > until):
                return
            # There is no call to change the end.
            self.http.request("PUT", f"/admin/users/{self.id}/unsuspend")
        silenced = moment(user.get("silenced_till"))
        if order.statement is None and silenced and silenced > until - SAME_END:
            return
        suspension = {
            "suspend_until": until.isoformat(timespec="seconds"),
            "reason": order.reason or user.get("suspend_reason") or "Decided by the moderators.",
            "message": order.statement and as_text(order.statement),
        }
        if self.http.request("PUT", f"/admin/users/{self.id}/suspend.json", form=suspension, allow=[409]).status == 409:
            raise Down("The member was suspended there at the same moment.")

    def _unsuspend(self) -> None:
        user, ran_out = self.http.find(f"/admin/users/{self.id}.json") or {}, self.order.until
        for field, undoing in (("suspended_till", "unsuspend"), ("silenced_till", "unsilence")):
            # When ours runs out, a longer one that was set there stays.
            if (till := moment(user.get(field))) and (ran_out is None or till < ran_out + SAME_END):
                self.http.request("PUT", f"/admin/users/{self.id}/{undoing}")

    def _anonymise(self) -> None:
        user = self.http.find(f"/admin/users/{self.id}.json")
        if user and not (self.order.again and re.fullmatch(r"anon\d+", user["username"])):
            self.http.request("PUT", f"/admin/users/{self.id}/anonymize.json")

    def _close_flag(self) -> Manual | None:
        found = self.http.find(f"/review/{self.id}.json")
        if found is None or found["reviewable"]["status"] != PENDING:
            return None
        offered = {action.get("server_action") for action in found.get("actions", ())}
        if not (
            action := next((one for one in (UPHOLDING if self.order.upheld else DISMISSING) if one in offered), None)
        ):
            return Manual("Decide the flag in Discourse's review queue.", f"{self.site.url}/review/{self.id}")
        version = {"version": found["reviewable"]["version"]}
        if self.http.request("PUT", f"/review/{self.id}/perform/{action}", form=version, allow=[409]).status == 409:
            raise Down("The flag changed there at the same moment.")
        return None

    def _user(self) -> Json:
        return self.http.get(f"/admin/users/{self.id}.json")


def as_text(text: str) -> str:
    """Messages are Markdown, and a reason may quote markup."""
    return re.sub(r"([\\`*_\[\]<>&~|#@])", r"\\\1", text)
