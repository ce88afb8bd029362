"""A stand-in for the API of Mastodon 4.3 and later on loopback: its admin calls, statuses, paging and rate limits."""

import json
import re
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlencode, urlsplit

from tests.support.mastodon_site import EVERYONE, NOT_ALLOWED, NOT_FOUND, UNDOES, Refusal, Site, stamp

ROUTES = []


def route(method, pattern, scope=None):
    def register(view):
        ROUTES.append((method, re.compile(pattern), scope, view))
        return view

    return register


class Mastodon(Site, ThreadingHTTPServer):
    def __init__(self):
        ThreadingHTTPServer.__init__(self, ("127.0.0.1", 0), Handler)
        Site.__init__(self, f"http://127.0.0.1:{self.server_port}")
        self.token, self.scopes = "token-of-the-moderator", ["read", "admin:read", "admin:write"]
        self.requests = []
        # Accounts that have blocked the token's, and so hide their statuses from it.
        self.blockers = set()
        # Mastodon's own are 300 calls in 5 minutes, and 300 that page in 15.
        self.limits, self.used = {"all": 10_000, "paging": 10_000}, Counter()
        self.window = timedelta(minutes=5)
        self.largest_page = 200
        # `loses_answers` counts the next writes that take effect and are never answered.
        self.is_down, self.is_misrouted, self.loses_answers = False, False, 0

    def __enter__(self):
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def _may_see(self, id):
        status = self.statuses.get(id)
        return (
            status is not None
            and not status.get("deleted")
            and status["visibility"] in ("public", "unlisted")
            and not self.accounts[status["account"]]["suspended"]
            and status["account"] not in self.blockers
        )

    def _page(self, request, ids, render, default, most):
        """Newest first. `min_id` gives the page just above it, and `since_id` the newest page."""
        query = request.query
        limit = min(int(query.get("limit", default)), most, self.largest_page)
        above, below = int(query.get("min_id", query.get("since_id", -1))), int(query.get("max_id", 2**63))
        ids = sorted((id for id in ids if above < int(id) < below), key=int, reverse=True)
        ids = ids[-limit:] if "min_id" in query else ids[:limit]
        kept = {name: value for name, value in query.items() if not name.endswith("_id")}
        links = [("next", {"max_id": ids[-1]})] if len(ids) == limit else []
        links += [("prev", {"min_id": ids[0]})] if ids else []
        if links:
            request.answer_headers["Link"] = ", ".join(
                f'<{self.url}{request.route}?{urlencode(kept | edge)}>; rel="{rel}"' for rel, edge in links
            )
        return [render(id) for id in ids]

    def _found(self, table, id):
        if id not in table:
            raise Refusal(*NOT_FOUND)
        return table[id]

    @route("GET", "/api/v1/apps/verify_credentials")
    def _show_application(self, request):
        return {"name": "ModLedger", "scopes": self.scopes}

    @route("GET", "/api/v1/accounts/verify_credentials", "read:accounts")
    def _show_me(self, request):
        return self._profile(self.me) | {"role": self._admin_account(self.me)["role"]}

    @route("GET", r"/api/v1/accounts/(\d+)/statuses", "read:statuses")
    def _list_statuses(self, request, account):
        self._found(self.accounts, account)
        ids = [id for id, status in self.statuses.items() if status["account"] == account and self._may_see(id)]
        if request.query.get("exclude_reblogs") == "true":
            ids = [id for id in ids if not self.statuses[id].get("reblog")]
        return self._page(request, ids, self._status, 20, 40)

    @route("GET", "/api/v1/instance")
    def _show_instance(self, request):
        return {"stats": {"user_count": len(self.accounts), "status_count": len(self.statuses)}}

    @route("GET", "/api/v1/statuses", "read:statuses")
    def _show_statuses(self, request):
        if len(ids := request.lists.get("id[]", [])) > 20:
            raise Refusal(422, "Validation failed")
        listed = [id for id in ids if self._may_see(id) and not self.accounts[self.statuses[id]["account"]]["silenced"]]
        return [self._status(id) for id in listed]

    @route("GET", r"/api/v1/statuses/(\d+)", "read:statuses")
    def _show_status(self, request, id):
        if not self._may_see(id):
            raise Refusal(*NOT_FOUND)
        return self._status(id)

    @route("GET", "/api/v1/accounts/relationships", "read:follows")
    def _show_relationships(self, request):
        ids = [id for id in request.lists.get("id[]", []) if id in self.accounts and not self.accounts[id]["suspended"]]
        return [{"id": id, "blocked_by": id in self.blockers, "blocking": False, "muting": False} for id in ids]

    @route("GET", "/api/v2/admin/accounts", "admin:read:accounts")
    def _list_accounts(self, request):
        origin, status = request.query.get("origin"), request.query.get("status")
        ids = [
            id
            for id, account in self.accounts.items()
            if origin in (None, "remote" if account["domain"] else "local")
            and (status is None or account[status])
            and not (status == "disabled" and account["suspended"])
        ]
        return self._page(request, ids, self._admin_account, 100, 200)

    @route("GET", r"/api/v1/admin/accounts/(\d+)", "admin:read:accounts")
    def _show_account(self, request, id):
        self._found(self.accounts, id)
        return self._admin_account(id)

    @route("POST", r"/api/v1/admin/accounts/(\d+)/action", "admin:write:accounts")
    def _act(self, request, id):
        self._found(self.accounts, id)
        if id == self.me:
            raise Refusal(*NOT_ALLOWED)
        self.act(id, request.body["type"], self.me, request.body.get("text", ""), request.body.get("report_id"))
        self.strikes[-1]["notified"] = request.body.get("send_email_notification") in (True, "1", "true")
        return {}

    @route("POST", rf"/api/v1/admin/accounts/(\d+)/({'|'.join(UNDOES)})", "admin:write:accounts")
    def _undo(self, request, id, verb):
        self._found(self.accounts, id)
        self.undo(id, verb)
        return self._admin_account(id)

    @route("GET", "/api/v1/admin/reports", "admin:read:reports")
    def _list_reports(self, request):
        # As in 4.4, any value of `resolved` asks for the closed ones.
        ids = [id for id, report in self.reports.items() if report["action_taken"] == ("resolved" in request.query)]
        return self._page(request, ids, self._report, 100, 200)

    @route("GET", r"/api/v1/admin/reports/(\d+)", "admin:read:reports")
    def _show_report(self, request, id):
        self._found(self.reports, id)
        return self._report(id)

    @route("POST", r"/api/v1/admin/reports/(\d+)/resolve", "admin:write:reports")
    def _resolve(self, request, id):
        self._found(self.reports, id)
        self.resolve(id, self.me)
        return self._report(id)

    def answer(self, request):
        self.requests.append((request.command, request.route))
        if self.is_misrouted:
            raise Refusal(404, "No such route")
        if self.is_down:
            raise Refusal(503, "Service Unavailable")
        self._count(request)
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            raise Refusal(401, "The access token is invalid")
        for method, pattern, scope, view in ROUTES:
            if method == request.command and (match := pattern.fullmatch(request.route)):
                if scope and not any(f"{scope}:".startswith(f"{granted}:") for granted in self.scopes):
                    raise Refusal(403, "This action is outside the authorized scopes")
                if "/admin/" in request.route and self.permissions == EVERYONE:
                    raise Refusal(*NOT_ALLOWED)
                return view(self, request, *match.groups())
        raise Refusal(404, "Not Found")

    def _count(self, request):
        buckets = ["all", "paging"] if request.query.keys() & {"max_id", "min_id", "since_id"} else ["all"]
        self.used.update(buckets)
        tightest = min(buckets, key=lambda bucket: self.limits[bucket] - self.used[bucket])
        left = self.limits[tightest] - self.used[tightest]
        request.answer_headers |= {
            "X-RateLimit-Limit": str(self.limits[tightest]),
            "X-RateLimit-Remaining": str(max(left, 0)),
            "X-RateLimit-Reset": stamp(datetime.now(UTC) + self.window),
        }
        if left < 0:
            raise Refusal(429, "Too many requests")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def respond(self):
        address, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.route, self.lists, self.answer_headers = address.path, parse_qs(address.query), {}
        self.query = {name: values[-1] for name, values in self.lists.items()}
        is_json = "json" in self.headers.get("Content-Type", "")
        self.body = json.loads(sent) if is_json and sent else {k: v[-1] for k, v in parse_qs(sent.decode()).items()}
        with self.server.lock:
            try:
                status, body = 200, self.server.answer(self)
            except Refusal as refusal:
                status, body = refusal.status, {"error": refusal.error}
            if self.command != "GET" and self.server.loses_answers:
                self.server.loses_answers -= 1
                raise ConnectionError("The answer was lost.")
        content = json.dumps(body).encode()
        self.send_response(status)
        self.answer_headers |= {"Content-Type": "application/json; charset=utf-8", "Content-Length": len(content)}
        for name, value in self.answer_headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = respond  # noqa: N815

    def log_message(self, *args):
        pass
