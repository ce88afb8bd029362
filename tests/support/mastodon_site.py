"""What members and moderators do on a stand-in for Mastodon. Webhooks wait in `webhooks` for a test to deliver."""

import hmac
import json
from datetime import UTC, datetime
from html import escape
from itertools import count
from threading import RLock

ADDRESS_OF_MEMBERS = "198.51.100.77"
MODERATOR, EVERYONE = 1 << 4 | 1 << 10, 1 << 16
FLAG_OF = {"disable": "disabled", "silence": "silenced", "sensitive": "sensitized", "suspend": "suspended"}
UNDOES = {"enable": "disabled", "unsilence": "silenced", "unsensitive": "sensitized", "unsuspend": "suspended"}


class Refusal(Exception):
    def __init__(self, status, error):
        self.status, self.error = status, error


NOT_ALLOWED, NOT_FOUND = (403, "This action is not allowed"), (404, "Record not found")


def signature(secret, body):
    return {"X-Hub-Signature": f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"}


def stamp(moment=None):
    return (moment or datetime.now(UTC)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _html(text):
    return "".join(f"<p>{escape(part).replace(chr(10), '<br />')}</p>" for part in text.split("\n\n") if part)


class Site:
    def __init__(self, url):
        self.url, self.permissions = url, MODERATOR
        self.accounts, self.statuses, self.reports = {}, {}, {}
        self.strikes, self.webhooks = [], []
        self.lock, self._serial = RLock(), count(1)
        self.me = self.sign_up("modledger")

    def sign_up(self, username, domain=None, note="", at=None):
        account = {"id": self._snowflake(at), "username": username, "domain": domain, "created_at": stamp(at)}
        account |= {"display_name": username.title(), "note": note} | dict.fromkeys(FLAG_OF.values(), False)
        self.accounts[account["id"]] = account
        self._announce_account("account.created", account["id"])
        return account["id"]

    def update_profile(self, account, **changes):
        self.accounts[account] |= changes
        self._announce_account("account.updated", account)

    def remove_account(self, account):
        """Its row stays, suspended and with no user. No webhook says that it is gone."""
        self.accounts[account] |= {"suspended": True, "removed": True}
        self.statuses = {id: status for id, status in self.statuses.items() if status["account"] != account}

    def post(self, account, text, visibility="public", at=None, **more):
        status = {"id": self._snowflake(at), "created_at": stamp(at), "edited_at": None, "account": account}
        self.statuses[status["id"]] = status | {"content": _html(text), "visibility": visibility} | more
        self.accounts[account]["last_status_at"] = status["created_at"][:10]
        self._announce_status("status.created", status["id"])
        return status["id"]

    def edit(self, status, text):
        self.statuses[status] |= {"content": _html(text), "edited_at": self._next_stamp()}
        self._announce_status("status.updated", status)

    def delete(self, status):
        """No webhook says so, and its reports go on showing it."""
        self.statuses[status]["deleted"] = True

    def report(self, reporter, account, *statuses, comment="", category="other", rules=()):
        id = str(len(self.reports) + 1)
        self.reports[id] = {
            "id": id,
            "category": category,
            "comment": comment,
            "created_at": stamp(),
            "updated_at": stamp(),
            "action_taken": False,
            "action_taken_at": None,
            "action_taken_by_account": None,
            "account": reporter,
            "target_account": account,
            "statuses": statuses,
            "rules": [{"id": str(number), "text": text} for number, text in enumerate(rules, 1)],
        }
        self._announce("report.created", self._report(id))
        return id

    def resolve(self, report, by):
        now = self._next_stamp()
        self.reports[report] |= {"action_taken": True, "action_taken_at": now, "updated_at": now}
        self.reports[report]["action_taken_by_account"] = by
        self._announce("report.updated", self._report(report))

    def act(self, account, type, by, text="", report=None):
        """Every call adds a strike. All but a warning resolve every open report on the account."""
        if type in ("none", "disable") and self.accounts[account]["domain"]:
            raise Refusal(*NOT_ALLOWED)
        self.strikes.append({"account": account, "type": type, "text": text})
        closed = [report] if report else []
        if type != "none":
            self._set(account, FLAG_OF[type], True)
            about = [each for each in self.reports.values() if each["target_account"] == account]
            closed = [each["id"] for each in about if not each["action_taken"]]
        for id in closed:
            self.resolve(id, by)

    def undo(self, account, verb):
        if verb == "unsuspend" and not self.accounts[account]["suspended"]:
            raise Refusal(*NOT_ALLOWED)
        if verb == "enable" and self.accounts[account]["domain"]:
            raise Refusal(*NOT_ALLOWED)
        self._set(account, UNDOES[verb], False)

    def take_webhooks(self):
        with self.lock:
            taken, self.webhooks = self.webhooks, []
        return taken

    def _set(self, account, flag, value):
        self.accounts[account][flag] = value
        # `disabled` is a column of the user, whose changes have no webhook.
        if flag != "disabled":
            self._announce_account("account.updated", account)

    def _snowflake(self, at):
        return str(int((at or datetime.now(UTC)).timestamp() * 1000) << 16 | next(self._serial) % 2**16)

    def _next_stamp(self):
        """The time, to the millisecond, and never the same one twice."""
        before = stamp()
        while (now := stamp()) == before:
            pass
        return now

    def _announce(self, event, subject):
        self.webhooks.append(json.dumps({"event": event, "created_at": self._next_stamp(), "object": subject}).encode())

    def _announce_account(self, event, id):
        if not self.accounts[id]["domain"]:
            self._announce(event, self._admin_account(id))

    def _announce_status(self, event, id):
        if not self.accounts[self.statuses[id]["account"]]["domain"]:
            self._announce(event, self._status(id))

    def _profile(self, id):
        account = self.accounts[id]
        name, domain, hidden = account["username"], account["domain"], account["suspended"]
        return {
            "id": id,
            "username": name,
            "acct": f"{name}@{domain}" if domain else name,
            "display_name": "" if hidden else account["display_name"],
            "note": "" if hidden else _html(account["note"]),
            "created_at": f"{account['created_at'][:10]}T00:00:00.000Z",
            "url": f"https://{domain}/@{name}" if domain else f"{self.url}/@{name}",
            "last_status_at": account.get("last_status_at"),
            "fields": [],
        } | ({"suspended": True} if hidden else {})

    def _admin_account(self, id):
        account = self.accounts[id]
        user = {
            "email": f"{account['username']}@example.org",
            "ip": ADDRESS_OF_MEMBERS,
            "ips": [{"ip": ADDRESS_OF_MEMBERS, "used_at": account["created_at"]}],
            "locale": "en",
            "confirmed": True,
            "approved": True,
            "disabled": account["disabled"],
            "role": {"id": "-99", "name": "", "permissions": str(self.permissions if id == self._me else EVERYONE)},
        }
        shown = ("id", "username", "domain", "created_at", "suspended", "silenced", "sensitized")
        return (
            {name: account[name] for name in shown}
            | (dict.fromkeys(user) if account["domain"] or account.get("removed") else user)
            | {"account": self._profile(id)}
        )

    @property
    def _me(self):
        return next(iter(self.accounts))

    def _status(self, id):
        status = self.statuses[id]
        author = self._profile(status["account"])
        empty = {"spoiler_text": "", "in_reply_to_id": None, "reblog": None, "poll": None, "media_attachments": []}
        return empty | status | {"account": author, "url": f"{author['url']}/{id}"}

    def _report(self, id):
        report = self.reports[id]
        people = ("account", "target_account", "action_taken_by_account")
        return (
            report
            | {role: report[role] and self._admin_account(report[role]) for role in people}
            | {"statuses": [self._status(status) for status in report["statuses"] if status in self.statuses]}
        )
