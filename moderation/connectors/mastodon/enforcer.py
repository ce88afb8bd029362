"""Carrying out decisions on Mastodon. Each act adds a strike and mails the member, so it looks before it acts."""

from moderation.connectors.interface import Manual, Order, Site
from moderation.connectors.mastodon import api
from moderation.connectors.mastodon.reader import Reader
from moderation.connectors.records import FLAG, ITEM
from moderation.connectors.session import Session, segment


class Enforcer:
    def __init__(self, http: Session, site: Site, reader: Reader) -> None:
        self._http, self._site, self._reader = http, site, reader

    def enforce(self, order: Order) -> Manual | None:
        if order.target.type == FLAG:
            return self._close_report(order.target.id)
        return self._on_status(order) if order.target.type == ITEM else self._on_account(order)

    def _close_report(self, report_id: str) -> Manual | None:
        report = self._http.find(api.report(report_id))
        if report and not report["action_taken"]:
            self._http.request("POST", f"{api.report(report_id)}/resolve")
        return None

    def _on_status(self, order: Order) -> Manual | None:
        status = self._http.find(api.status(order.target.id))
        if order.kind == "restore":
            return (
                None if status else Manual("If the status was deleted, Mastodon cannot bring it back. Tell its author.")
            )
        instruction = "Mastodon has no call to remove a status. Delete it there, from its report."
        if status:
            return Manual(instruction, f"{self._page(status['account']['id'])}/statuses/{segment(status['id'])}")
        return (
            None
            if self._reader.deletions([order.target.id])
            else Manual(instruction, f"{self._site.url}/admin/reports")
        )

    def _on_account(self, order: Order) -> Manual | None:
        page = self._page(order.target.id)
        if order.kind == "anonymise":
            return Manual("Mastodon cannot anonymise an account. Suspend it and delete its data. Its name stays.", page)
        account = self._http.get(api.account(order.target.id))
        is_remote, frozen, suspended = bool(account["domain"]), account["disabled"], account["suspended"]
        match order.kind:
            case "warn" if is_remote:
                return Manual("Mastodon cannot warn an account of another server. Write to its moderators.", page)
            case "warn" if order.again:
                return Manual("The warning may have been sent. Look at the account's strikes before you retry.", page)
            case "warn":
                self._act(order, "none")
            # A freeze loses nothing, and a suspension deletes the account's data after 30 days. Only a local account
            # can be frozen.
            case "suspend" if not (frozen or suspended):
                self._act(order, "suspend" if is_remote else "disable")
            case "unsuspend" if frozen and suspended:
                return Manual("The account is both frozen and suspended there. Undo whichever should end.", page)
            case "unsuspend" if frozen or suspended:
                self._undo(order, "enable" if frozen else "unsuspend")
            case "hide" if not account["silenced"]:
                self._act(order, "silence")
            case "restore" if account["silenced"]:
                self._undo(order, "unsilence")
        return None

    def _act(self, order: Order, action: str) -> None:
        body = {"type": action, "text": order.statement or "", "send_email_notification": bool(order.statement)}
        self._http.request("POST", f"{api.account(order.target.id)}/action", json=body)

    def _undo(self, order: Order, verb: str) -> None:
        self._http.request("POST", f"{api.account(order.target.id)}/{verb}")

    def _page(self, account_id: str) -> str:
        return f"{self._site.url}/admin/accounts/{segment(account_id)}"
