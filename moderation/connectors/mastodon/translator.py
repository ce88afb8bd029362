"""Mastodon's accounts, statuses and reports as records. Webhooks and the API give them in the same shape."""

from datetime import datetime

from msgspec import UNSET

from moderation.connectors.markup import text_of
from moderation.connectors.records import (
    FLAG,
    ITEM,
    USER,
    Deletion,
    Fetch,
    Flag,
    Item,
    Member,
    Record,
    Ref,
    Restriction,
)
from moderation.connectors.session import Json


def of_webhook(body: Json) -> list[Record]:
    subject = body["object"]
    match body["event"].partition(".")[0]:
        case "account":
            return of_account(subject)
        case "status":
            return list(of_status(subject))
        # Only a request can tell whether it was our own token that closed it.
        case "report" if subject["action_taken"]:
            return [Fetch(Ref(FLAG, subject["id"]))]
        case "report":
            return of_report(subject, is_closed=False)
    return []


def is_removed(account: Json) -> bool:
    """When a member deletes their account, its row stays: suspended, and with no user."""
    return account["suspended"] and not account["domain"] and not account["email"]


def of_account(account: Json) -> list[Record]:
    """For an account as the admin API gives it."""
    member = _member(account)
    if is_removed(account):
        return [member, Deletion(member.ref)]
    return [
        member,
        Restriction(member.ref, "suspend", bool(account["suspended"] or account["disabled"])),
        Restriction(member.ref, "hide", account["silenced"]),
    ]


def _member(account: Json) -> Member:
    profile = account["account"]
    member = Member(
        id=account["id"],
        created_at=datetime.fromisoformat(account["created_at"]),
        url=profile["url"],
        username=profile["acct"],
        email=account["email"] or UNSET,
        language=account["locale"] or UNSET,
    )
    # Mastodon blanks a suspended account's profile, which is no edit.
    if not account["suspended"]:
        rows = [f"{field['name']}: {text_of(field['value'])}" for field in profile["fields"]]
        member.display_name = profile["display_name"]
        member.bio = "\n".join([text_of(profile["note"]), *rows]).strip()
    return member


def of_status(status: Json) -> list[Item]:
    """Nothing for a boost, which has no text of its own."""
    if status["reblog"]:
        return []
    files = [(one["remote_url"] or one["url"], one["description"]) for one in status["media_attachments"]]
    fields = {
        "content_warning": status["spoiler_text"],
        "poll": "\n".join(option["title"] for option in (status["poll"] or {}).get("options", ())),
        "media": "\n".join(" ".join(filter(None, file)) for file in files),
    }
    item = Item(
        id=status["id"],
        kind="status",
        created_at=datetime.fromisoformat(status["created_at"]),
        edited_at=datetime.fromisoformat(status["edited_at"] or status["created_at"]),
        url=status["url"],
        author_id=status["account"]["id"],
        private=status["visibility"] not in ("public", "unlisted"),
        fields={"text": text_of(status["content"])} | {name: text for name, text in fields.items() if text},
        parent=Ref(ITEM, status["in_reply_to_id"]) if status["in_reply_to_id"] else None,
    )
    return [item]


def of_report(report: Json, *, is_closed: bool) -> list[Record]:
    """A flag on each of its statuses, or on the account if it has none."""
    items = [item for status in report["statuses"] for item in of_status(status)]
    reason = "; ".join(rule["text"] for rule in report["rules"]) or report["category"]
    targets = {item.ref: [item] for item in items} or {Ref(USER, report["target_account"]["id"]): []}
    flags = [
        Flag(
            id=report["id"],
            target=target,
            reporter_id=report["account"]["id"],
            at=datetime.fromisoformat(report["created_at"]),
            reason=reason,
            details=report["comment"] or None,
            outcome="closed" if is_closed else None,
            evidence=evidence,
        )
        for target, evidence in targets.items()
    ]
    # Nothing else tells of accounts on other servers.
    return [_member(report["account"]), *of_account(report["target_account"]), *flags]
