"""Carrying out decisions on Mastodon. Each act adds a strike and mails the member, so it looks before it acts."""

from moderation.connectors.interface import AlreadySo, Instruction, Manual, Outcome, Site
from moderation.connectors.mastodon import api
from moderation.connectors.mastodon.reader import Reader
from moderation.connectors.records import FLAG, ITEM
from moderation.connectors.session import Session, segment


class Enforcer:
    def __init__(self, http: Session, site: Site, reader: Reader) -> None:
        self._http, self._site, self._reader = http, site, reader

    def enforce(self, instruction: Instruction) -> Outcome:
        if instruction.target.type == FLAG:
            return self._close_report(instruction.target.id)
        return self._on_status(instruction) if instruction.target.type == ITEM else self._on_account(instruction)

    def _close_report(self, report_id: str) -> Manual | None:
        report = self._http.find(api.report(report_id))
        if report and not report["action_taken"]:
            self._http.request("POST", f"{api.report(report_id)}/resolve")
        return None

    def _on_status(self, instruction: Instruction) -> Manual | None:
        status = self._http.find(api.status(instruction.target.id))
        if instruction.kind == "restore":
            return (
                None if status else Manual("If the status was deleted, Mastodon cannot bring it back. Tell its author.")
            )
        text = "Mastodon has no call to remove a status. Delete it there, from its report."
        if status:
            return Manual(text, f"{self._page(status['account']['id'])}/statuses/{segment(status['id'])}")
        return (
            None if self._reader.deletions([instruction.target.id]) else Manual(text, f"{self._site.url}/admin/reports")
        )

    def _on_account(self, instruction: Instruction) -> Outcome:
        page = self._page(instruction.target.id)
        if instruction.kind == "anonymise":
            return Manual("Mastodon cannot anonymise an account. Suspend it and delete its data. Its name stays.", page)
        account = self._http.get(api.account(instruction.target.id))
        is_remote, frozen, suspended = bool(account["domain"]), account["disabled"], account["suspended"]
        match instruction.kind:
            case "warn" if is_remote:
                return Manual("Mastodon cannot warn an account of another server. Write to its moderators.", page)
            case "warn" if instruction.again:
                return Manual("The warning may have been sent. Look at the account's strikes before you retry.", page)
            case "warn":
                self._act(instruction, "none")
            # A freeze loses nothing, and a suspension deletes the account's data after 30 days. Only a local account
            # can be frozen.
            case "suspend" if not (frozen or suspended):
                self._act(instruction, "suspend" if is_remote else "disable")
            case "suspend" if instruction.statement and not is_remote and not instruction.again:
                # Only the statement tells the member of the new end.
                self._act(instruction, "none")
                return AlreadySo()
            case "suspend" if instruction.statement and not is_remote and instruction.overlaps:
                return Manual("The statement may have been sent. Look at the account's strikes before you retry.", page)
            case "suspend":
                return AlreadySo()
            case "unsuspend" if instruction.lifts == "any" and frozen and suspended:
                return Manual("The account is both frozen and suspended there. Undo whichever should end.", page)
            case "unsuspend" if instruction.lifts != "nothing" and frozen:
                self._undo(instruction, "enable")
            case "unsuspend" if suspended and (
                instruction.lifts == "any" or (instruction.lifts == "ours" and is_remote)
            ):
                self._undo(instruction, "unsuspend")
            case "hide" if not account["silenced"]:
                self._act(instruction, "silence")
            case "restore" if account["silenced"]:
                self._undo(instruction, "unsilence")
        return None

    def _act(self, instruction: Instruction, action: str) -> None:
        body = {
            "type": action,
            "text": instruction.statement or "",
            "send_email_notification": bool(instruction.statement),
        }
        self._http.request("POST", f"{api.account(instruction.target.id)}/action", json=body)

    def _undo(self, instruction: Instruction, verb: str) -> None:
        self._http.request("POST", f"{api.account(instruction.target.id)}/{verb}")

    def _page(self, account_id: str) -> str:
        return f"{self._site.url}/admin/accounts/{segment(account_id)}"
