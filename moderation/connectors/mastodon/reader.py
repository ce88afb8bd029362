"""Reading from Mastodon: one thing, all of its history, or what its webhooks missed."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from time import time
from typing import Any

from moderation.connectors.interface import Cursor, Page, Site
from moderation.connectors.mastodon import api, translator
from moderation.connectors.passes import Stage, compare_flags, next_page
from moderation.connectors.records import FLAG, ITEM, USER, Deletion, Fetch, Record, Ref
from moderation.connectors.session import GONE, Json, Limited, Rejected, Session, segment

# A backfill leaves this share of each rate limit to decisions and to polling.
RESERVE = 1 / 3
# Statuses of this age are checked for deletions and edits more often than the others.
RECENT = timedelta(days=2)
# For the difference between Mastodon's clock and ours.
OVERLAP = timedelta(minutes=10)
STATUSES_AT_ONCE = 20


class Reader:
    def __init__(self, http: Session, site: Site) -> None:
        self._http, self._site = http, site
        self._rest_until = 0.0

    def fetch(self, target: Ref) -> list[Record]:
        if target.type == USER:
            account = self._http.find(api.account(target.id))
            return translator.of_account(account) if account else [Deletion(target)]
        if target.type == FLAG:
            report = self._http.find(api.report(target.id))
            return self._of_reports([report] if report else [])
        status = self._http.find(api.status(target.id))
        return [*(translator.of_status(status) if status else self.deletions([target.id]))]

    def backfill(self, cursor: Cursor) -> Page:
        if (rest := cursor.get("rest_until", 0) - time()) > 0:
            raise Limited(rest)
        stages = [
            Stage("total", self._total),
            Stage("open", self._reports),
            Stage("accounts", self._accounts),
            Stage("closed", partial(self._reports, resolved="true")),
        ]
        page = next_page(cursor, stages)
        return page._replace(cursor=page.cursor | {"rest_until": self._rest_until})

    def poll(self, cursor: Cursor) -> Page:
        """A pass makes about 18 requests, of the 60 a minute that Mastodon allows."""
        stages = [
            Stage("reports", self._changed_reports),
            Stage("frozen", self._frozen_accounts, most_pages=1),
            Stage("accounts", self._accounts_again, most_pages=6),
            Stage("recent", partial(self._known_statuses, age=RECENT), most_pages=4),
            Stage("statuses", self._known_statuses, most_pages=2),
            Stage("members", self._known_member, most_pages=3),
        ]
        return next_page(cursor, stages)

    def deletions(self, missing: Sequence[str]) -> list[Deletion]:
        """Mastodon also hides a status that is private, or whose author is restricted or has blocked our account."""
        authors = self._site.public_authors(ITEM, missing)
        in_view = {author for author in set(authors.values()) if self._shows_statuses(author)}
        doubtful = [status for status, author in authors.items() if author in in_view]
        return [Deletion(Ref(ITEM, status)) for status in doubtful if self._http.find(api.status(status)) is None]

    def _shows_statuses(self, account_id: str) -> bool:
        account = self._http.find(api.account(account_id))
        if account is None or translator.is_removed(account):
            return True
        if account["suspended"] or account["silenced"]:
            return False
        relationships = self._http.get("/api/v1/accounts/relationships", {"id[]": account_id})
        return not any(one["blocked_by"] for one in relationships)

    def _list(self, path: str, **query: Any) -> tuple[list[Json], str | None]:
        """A page, and the `max_id` of the next."""
        response = self._http.request("GET", path, query=query)
        if api.share_left(response) <= RESERVE:
            self._rest_until = time() + api.seconds_to_reset(response)
        return response.json(), api.next_max_id(response)

    def _total(self, cursor: Cursor) -> Page:
        counts = (self._http.find("/api/v1/instance") or {}).get("stats")
        return Page([], {}, False, counts and counts["user_count"] + counts["status_count"])

    def _reports(self, cursor: Cursor, resolved: str | None = None) -> Page:
        # Some versions read any value of `resolved` as true, so it is left out for the open ones.
        reports, max_id = self._list(api.REPORTS, resolved=resolved, limit=100, max_id=cursor.get("max_id"))
        return Page(self._of_reports(reports), {"max_id": max_id}, bool(max_id))

    def _changed_reports(self, cursor: Cursor) -> Page:
        reports, max_id = self._list(api.REPORTS, limit=100)
        newest = {report["id"]: report for report in reports}
        ids = set(newest)
        while max_id:
            reports, max_id = self._list(api.REPORTS, limit=200, max_id=max_id)
            ids.update(report["id"] for report in reports)
        opened, closed, cursor = compare_flags(self._site, cursor, ids)
        found = self._of_reports([newest[one] for one in opened if one in newest])
        return Page([*found, *(Fetch(Ref(FLAG, one)) for one in opened + closed if one not in newest)], cursor, False)

    def _of_reports(self, reports: list[Json]) -> list[Record]:
        return [one for report in reports for one in translator.of_report(report, is_closed=self._is_closed(report))]

    def _is_closed(self, report: Json) -> bool:
        """To restrict an account closes every report about it. If we did that, their cases here are still to decide."""
        if not report["action_taken"]:
            return False
        is_earlier = datetime.fromisoformat(report["action_taken_at"]) < self._site.connected_at
        return is_earlier or (report["action_taken_by_account"] or {}).get("id") != self._own_id

    @cached_property
    def _own_id(self) -> str:
        return self._http.get(api.ME)["id"]

    def _frozen_accounts(self, cursor: Cursor) -> Page:
        """No webhook tells of a freeze."""
        accounts, max_id = self._list(api.ACCOUNTS, origin="local", status="disabled", max_id=cursor.get("max_id"))
        return Page([one for each in accounts for one in translator.of_account(each)], {"max_id": max_id}, False)

    def _accounts(self, cursor: Cursor, since: datetime | None = None) -> Page:
        """A page of local accounts, then the statuses of each. No call lists all statuses."""
        if cursor.get("authors"):
            found, cursor = self._statuses_of_next_author(cursor, since)
        else:
            accounts, max_id = self._list(api.ACCOUNTS, origin="local", limit=100, max_id=cursor.get("max_id"))
            found = [one for account in accounts for one in translator.of_account(account)]
            cursor = {"max_id": max_id, "authors": [one["id"] for one in accounts if _has_posted(one, since)]}
        return Page(found, cursor, bool(cursor["authors"] or cursor["max_id"]))

    def _statuses_of_next_author(self, cursor: Cursor, since: datetime | None) -> tuple[list[Record], Cursor]:
        author, *others = cursor["authors"]
        path = f"/api/v1/accounts/{segment(author)}/statuses"
        try:
            statuses, before = self._list(path, exclude_reblogs="true", limit=40, max_id=cursor.get("before"))
        except Rejected as refusal:
            # The account may be gone since it was listed.
            if refusal.status not in GONE:
                raise
            statuses, before = [], None
        items = [item for status in statuses for item in translator.of_status(status)]
        if since and any(item.created_at and item.created_at < since for item in items):
            items, before = [item for item in items if item.edited_at and item.edited_at >= since], None
        return [*items], cursor | {"authors": cursor["authors"] if before else others, "before": before}

    def _accounts_again(self, cursor: Cursor) -> Page:
        """Round after round, each for the statuses since the round before began."""
        since = cursor.get("since") or self._site.connected_at.isoformat()
        began = cursor.get("began") or datetime.now(UTC).isoformat()
        page = self._accounts(cursor, datetime.fromisoformat(since) - OVERLAP)
        return page._replace(cursor=page.cursor | {"since": since, "began": began} if page.more else {"since": began})

    def _known_statuses(self, cursor: Cursor, age: timedelta | None = None) -> Page:
        """No webhook tells of a deletion, so the ledger's statuses are looked up in turn."""
        first = api.first_id_at(datetime.now(UTC) - age) if age else ""
        ids = self._site.known(ITEM, cursor.get("after") or first, STATUSES_AT_ONCE)
        # In text order, the shorter ids of long ago come after those of today.
        ids = [one for one in ids if len(one) >= len(first)]
        statuses = self._http.get(api.STATUSES, {"id[]": ids}) if ids else []
        found = [item for status in statuses for item in translator.of_status(status)]
        gone = self.deletions(sorted(set(ids).difference(status["id"] for status in statuses)))
        more = len(ids) == STATUSES_AT_ONCE
        return Page([*found, *gone], {"after": ids[-1]} if more else {}, more)

    def _known_member(self, cursor: Cursor) -> Page:
        """For those whom the list of local accounts lacks: the deleted, and those of other servers."""
        ids = self._site.known(USER, cursor.get("after", ""), 1)
        return Page(self.fetch(Ref(USER, ids[0])), {"after": ids[0]}, True) if ids else Page([], {}, False)


def _has_posted(account: Json, since: datetime | None) -> bool:
    last_day = account["account"]["last_status_at"]
    return bool(last_day) and not account["suspended"] and (since is None or last_day >= since.date().isoformat())
