"""Carrying out an instruction on Discourse. Each looks first, so a second attempt does nothing twice.

Requests are forms, since Discourse compares some switches with the text "true".
"""

import re
from collections.abc import Callable

from django.utils import timezone

from moderation.connectors.discourse.translator import FOR_EVER, OUR_WARNING, end_of, is_removed, moment
from moderation.connectors.interface import Instruction, Manual, Site
from moderation.connectors.records import POST, SAME_END, THREAD
from moderation.connectors.session import Down, Json, Session, segment

INAPPROPRIATE = 4
PENDING = 0
# By verdict. The first that the queue offers is taken. Only a dismissal changes the post: it shows one that flags hid.
IGNORING = ("ignore_and_do_nothing", "ignore")
CLOSING = {
    "upheld": ("agree_and_keep_hidden", "agree_and_keep_deleted", "agree_and_keep"),
    "dismissed": ("disagree_and_restore", "disagree", "approve", *IGNORING),
    None: IGNORING,
}


class Enforcer:
    def __init__(self, http: Session, site: Site, instruction: Instruction) -> None:
        self.http, self.site, self.instruction, self.id = http, site, instruction, segment(instruction.target.id)
        self.own_name = site.api_username or "system"

    def run(self) -> Manual | None:
        kind, target_type = self.instruction.kind, self.instruction.target.type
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
        if post is None:
            return
        if post["post_number"] > 1:
            # A soft deletion, which can be undone. A post that is only flagged comes back when its author edits it,
            # and one that its author deleted when they undelete it.
            if not post.get("deleted_at"):
                self.http.request("DELETE", f"/posts/{self.id}.json")
        elif not post["hidden"]:
            # Deleting a first post would take its topic along.
            flag = {"id": self.instruction.target.id, "post_action_type_id": INAPPROPRIATE, "take_action": "true"}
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
        closed = self.instruction.kind == "lock"
        if self.http.get(f"/t/{self.id}.json")["closed"] != closed:
            status = {"status": "closed", "enabled": str(closed).lower()}
            self.http.request("PUT", f"/t/{self.id}/status.json", form=status)

    def _warn(self) -> Manual | None:
        if self.instruction.statement is None:
            return Manual("The member was erased here, so there is no statement to send.")
        title = OUR_WARNING + self.instruction.id[-12:]
        sent = self.http.get(f"/topics/private-messages-sent/{segment(self.own_name)}.json")["topic_list"]
        if any(topic["title"] == title for topic in sent["topics"]):
            return None
        if self.instruction.again and sent.get("more_topics_url") and self._user().get("warnings_received_count", 1):
            return Manual("The warning may have been sent. Look at the member's messages before you retry.")
        message = {"archetype": "private_message", "target_recipients": self._user()["username"], "is_warning": "true"}
        self.http.request(
            "POST", "/posts.json", form=message | {"title": title, "raw": as_text(self.instruction.statement)}
        )
        return None

    def _suspend(self) -> None:
        instruction, user = self.instruction, self._user()
        until = instruction.until or timezone.now() + 10 * FOR_EVER
        if (till := moment(user.get("suspended_till"))) and till > timezone.now():
            is_same = abs(till - until) < SAME_END or (instruction.until is None and end_of(till) is None)
            # Neither a new decision nor the end of one shortens what a moderator there has set.
            if is_same or (till > until and (instruction.statement or not self._may_lift(user, "suspended"))):
                return
            # There is no call to change the end.
            self.http.request("PUT", f"/admin/users/{self.id}/unsuspend")
        silenced = moment(user.get("silenced_till"))
        if instruction.statement is None and silenced and silenced > until - SAME_END:
            return
        suspension = {
            "suspend_until": until.isoformat(timespec="seconds"),
            "reason": instruction.reason or user.get("suspend_reason") or "Decided by the moderators.",
            "message": instruction.statement and as_text(instruction.statement),
        }
        if self.http.request("PUT", f"/admin/users/{self.id}/suspend.json", form=suspension, allow=[409]).status == 409:
            raise Down("The member was suspended there at the same moment.")

    def _unsuspend(self) -> None:
        user, ran_out = self.http.find(f"/admin/users/{self.id}.json") or {}, self.instruction.until
        for penalty, undoing in (("suspended", "unsuspend"), ("silenced", "unsilence")):
            till = moment(user.get(f"{penalty}_till"))
            # When ours runs out, a longer one that was set there stays.
            if till and self._may_lift(user, penalty) and (ran_out is None or till < ran_out + SAME_END):
                self.http.request("PUT", f"/admin/users/{self.id}/{undoing}")

    def _may_lift(self, user: Json, penalty: str) -> bool:
        """We never silence, and Discourse names who suspended."""
        by = (user.get("suspended_by") or {}).get("username", self.own_name)
        return self.instruction.lifts == "any" or (penalty == "suspended" and by.lower() == self.own_name.lower())

    def _anonymise(self) -> None:
        user = self.http.find(f"/admin/users/{self.id}.json")
        if user and not (self.instruction.again and re.fullmatch(r"anon\d+", user["username"])):
            self.http.request("PUT", f"/admin/users/{self.id}/anonymize.json")

    def _close_flag(self) -> Manual | None:
        found = self.http.find(f"/review/{self.id}.json")
        if found is None or found["reviewable"]["status"] != PENDING:
            return None
        offered = {action.get("server_action") for action in found.get("actions", ())}
        if not (action := next((one for one in CLOSING[self.instruction.verdict] if one in offered), None)):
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
