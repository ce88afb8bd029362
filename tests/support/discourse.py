"""A stand-in for Discourse's API on loopback, with its paging, rate limit and conflicts."""

import json
import re
from bisect import bisect_left
from collections import deque
from contextlib import suppress
from datetime import datetime
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import RLock, Thread
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from tests.support.discourse_forum import SYSTEM, Forum, stamp

KEY = "0f1e2d3c4b5a-a-discourse-key"
NOT_FOUND = 404, {"errors": ["The requested URL or resource could not be found."], "error_type": "not_found"}
FORBIDDEN = 403, {"errors": ["You are not permitted to view the requested resource."], "error_type": "invalid_access"}
# How a dropped connection is asked for: before the request has its effect, or after.
HANG_UP, ACT_AND_HANG_UP = "hang up", "act and hang up"


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    form: dict
    headers: dict


class Discourse(Forum, ThreadingHTTPServer):
    """Set `allowance` to the requests left before a 429, and add to `faults` (METHOD, PATH pattern, answer)."""

    daemon_threads = True

    def __init__(self):
        Forum.__init__(self)
        ThreadingHTTPServer.__init__(self, ("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key, self.is_admin, self.is_down, self.allowance, self.retry_after = KEY, True, False, None, 42
        self.faults, self.requests, self.lock = [], deque(maxlen=10_000), RLock()
        self.is_read_only = self.is_misrouted = False
        self.on_request = lambda request: None

    def __enter__(self):
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    @property
    def writes(self):
        return [f"{one.method} {one.path}" for one in self.requests if one.method != "GET"]

    def answer(self, request):
        self.requests.append(request)
        self.on_request(request)
        if self.is_misrouted:
            return 404, "<h1>Not found</h1>"
        if self.is_down:
            return 502, "<h1>Bad gateway</h1>"
        if request.headers.get("Api-Key") != self.key or not request.headers.get("Api-Username"):
            # Its admin routes do not exist for anybody but staff.
            return NOT_FOUND if request.path.startswith("/admin") else FORBIDDEN
        if self.is_read_only and request.method != "GET":
            return NOT_FOUND if request.path.startswith("/admin") else FORBIDDEN
        if self.allowance is not None:
            if not self.allowance:
                return 429, {"error_type": "rate_limit", "extras": {"wait_seconds": self.retry_after}}
            self.allowance -= 1
        fault = next((one for one in self.faults if one[0] == request.method and re.match(one[1], request.path)), None)
        if fault:
            self.faults.remove(fault)
            if fault[2] != ACT_AND_HANG_UP:
                return fault[2]
        with self.lock:
            answer = self._route(request)
        return HANG_UP if fault else answer

    def _route(self, request):
        if not self.is_admin and request.path.startswith(("/admin", "/review")):
            return NOT_FOUND
        for route, (name, table) in ROUTES.items():
            if match := re.fullmatch(route.replace("ID", r"(-?\d+)"), f"{request.method} {request.path}"):
                arguments = list(match.groups())
                if table and not (found := getattr(self, table).get(int(arguments[0]))):
                    return NOT_FOUND
                answer = getattr(self, f"_{name}")(
                    request.query | request.form, *([found] if table else []), *arguments[bool(table) :]
                )
                return answer if isinstance(answer, tuple) else (200, json.loads(json.dumps(answer)))
        return NOT_FOUND

    def _list_users(self, given, which):
        users = list(self.users.values())[:: 1 if given.get("asc") else -1]
        page = int(given.get("page", 1))
        left_out = ("suspend_reason", "suspended_by", *(() if given.get("show_emails") else ["email"]))
        return [
            {name: one[name] for name in one if name not in left_out} for one in users[(page - 1) * 100 : page * 100]
        ]

    def _list_badges(self, given):
        return {"badges": []}

    def _list_topics(self, given, archetype="regular"):
        topics = [one for one in self.topics.values() if one["archetype"] == archetype and not one["deleted_at"]]
        size, page = int(given.get("per_page", 30)), int(given.get("page", 0))
        rest = topics[:: 1 if given.get("ascending") == "true" else -1][page * size :]
        kept = ("id", "title", "created_at", "archetype", "category_id", "closed")
        listed = [
            {name: one[name] for name in kept} | {"posters": [{"user_id": one["user_id"]}] if one["user_id"] else []}
            for one in rest[:size]
        ]
        return {
            "topic_list": {"topics": listed} | ({"more_topics_url": f"/latest?page={page + 1}"} if rest[size:] else {})
        }

    def _list_sent(self, given):
        return self._list_topics(given, "private_message")

    def _list_posts(self, given, private):
        end = bisect_left(self.post_ids, int(given["before"])) if "before" in given else len(self.post_ids)
        listed = []
        while end and len(listed) < 50:
            end -= 1
            if post := self.posts.get(self.post_ids[end]):
                topic = self.topics[post["topic_id"]]
                is_out = post["hidden"] or post["deleted_at"] or topic["deleted_at"] or post["post_type"] == 4
                if not is_out and (topic["archetype"] != "regular") == bool(private):
                    listed.append(self.shown_post(post, in_list=True))
        return {"private_posts" if private else "latest_posts": listed}

    def _list_reviewables(self, given):
        pending = [one for one in self.reviewables.values() if one["status"] == 0]
        rest = pending[:: -1 if given.get("sort_order") else 1][int(given.get("offset", 0)) :]
        more = {"load_more_reviewables": "/review?offset=10"} if rest[10:] else {}
        return {"reviewables": rest[:10], **self._scores_of(rest[:10]), "meta": more}

    def _scores_of(self, reviewables):
        ids = [score_id for one in reviewables for score_id in one["reviewable_score_ids"]]
        said = [one for one in ids if one in self.messages]
        return {
            "reviewable_scores": [self.scores[one] for one in ids],
            "reviewable_conversations": [{"id": one, "conversation_post_ids": [-one]} for one in said],
            "conversation_posts": [{"id": -one, "excerpt": escape(self.messages[one])} for one in said],
        }

    def _show(self, given, thing):
        return thing

    def _offered(self, flagged):
        if flagged["status"]:
            return []
        if self.posts[flagged["target_id"]]["hidden"]:
            return ["agree_and_keep_hidden", "agree_and_restore", "disagree_and_restore", "ignore_and_do_nothing"]
        return ["agree_and_keep", "agree_and_hide", "disagree", "ignore_and_do_nothing"]

    def _show_reviewable(self, given, flagged):
        actions = (
            [{"server_action": name} for name in self._offered(flagged)] if flagged["target_id"] in self.posts else []
        )
        return {"reviewable": flagged, **self._scores_of([flagged]), "actions": actions}

    def _perform(self, given, flagged, action):
        if "version" not in given:
            return 422, {"errors": ["You must supply a version parameter."]}
        if int(given["version"]) != flagged["version"]:
            return 409, {"errors": ["There was an update conflict."]}
        if action not in self._offered(flagged):
            return FORBIDDEN
        self.decide(flagged, {"agree": 1, "disagree": 2, "ignore": 3}[action.split("_")[0]])
        if action == "disagree_and_restore":
            self.posts[flagged["target_id"]]["hidden"] = False
        return {"reviewable_perform_result": {"success": True, "version": flagged["version"]}}

    def _destroy(self, given, thing):
        self.destroy(thing, SYSTEM)

    def _recover(self, given, thing):
        self.recover(thing)

    def _flag(self, given):
        post = self.posts[int(given["id"])]
        flagged = self.flag(post, SYSTEM, int(given["post_action_type_id"]))
        if given.get("take_action") == "true":
            post["hidden"] = True
            self.decide(flagged, 1)
        return post

    def _unhide(self, given, post):
        post["hidden"] = False

    def _set_status(self, given, topic):
        topic[given["status"]] = given["enabled"] == "true"
        self.send(f"topic_{given['status']}_status_updated", topic)
        return {"success": "OK"}

    def _message(self, given):
        (member,) = [one for one in self.users.values() if one["username"] == given["target_recipients"]]
        topic = self.add_topic(SYSTEM, given["title"], to=member, is_warning=given.get("is_warning") == "true")
        return self.add_post(SYSTEM, topic, given["raw"])

    def _suspend(self, given, user):
        if user.get("suspended_till", "") > stamp():
            return 409, {"failed": "FAILED", "message": "The user was already suspended."}
        if not given.get("suspend_until") or not 0 < len(given.get("reason", "")) <= 300:
            return 400, {"errors": ["Reason is too long, or something is missing."]}
        self.suspend(user, stamp(datetime.fromisoformat(given["suspend_until"])), given["reason"], SYSTEM)
        return {"suspension": {"suspended_till": user["suspended_till"]}}

    def _unsuspend(self, given, user):
        self.unsuspend(user)

    def _unsilence(self, given, user):
        del user["silenced_till"]

    def _anonymize(self, given, user):
        user.update(username=f"anon{self._next('anon')}", email="anon@anonymized.invalid", name=None)
        self.send("user_anonymized", user)
        return {"success": "OK", "username": user["username"]}


ROUTES = {
    r"GET /admin/users/list/(\w+)\.json": ("list_users", None),
    r"GET /admin/badges\.json": ("list_badges", None),
    r"GET /latest\.json": ("list_topics", None),
    r"GET /(private-)?posts\.json": ("list_posts", None),
    r"GET /review\.json": ("list_reviewables", None),
    r"GET /topics/private-messages-sent/\w+\.json": ("list_sent", None),
    r"GET /admin/users/ID\.json": ("show", "users"),
    r"GET /t/ID\.json": ("show", "topics"),
    r"GET /posts/ID\.json": ("show", "posts"),
    r"GET /review/ID\.json": ("show_reviewable", "reviewables"),
    r"PUT /review/ID/perform/(\w+)": ("perform", "reviewables"),
    r"DELETE /posts/ID\.json": ("destroy", "posts"),
    r"DELETE /t/ID\.json": ("destroy", "topics"),
    r"PUT /posts/ID/recover": ("recover", "posts"),
    r"PUT /t/ID/recover": ("recover", "topics"),
    r"PUT /posts/ID/unhide": ("unhide", "posts"),
    r"PUT /t/ID/status\.json": ("set_status", "topics"),
    r"POST /post_actions\.json": ("flag", None),
    r"POST /posts\.json": ("message", None),
    r"PUT /admin/users/ID/suspend\.json": ("suspend", "users"),
    r"PUT /admin/users/ID/unsuspend": ("unsuspend", "users"),
    r"PUT /admin/users/ID/unsilence": ("unsilence", "users"),
    r"PUT /admin/users/ID/anonymize\.json": ("anonymize", "users"),
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), dict(parse_qsl(body)), dict(self.headers))
        if (answer := self.server.answer(request)) == HANG_UP:
            self.close_connection = True
            return
        status, shown = answer
        sent = b"" if shown is None else (shown if isinstance(shown, str) else json.dumps(shown)).encode()
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", self.server.retry_after)
        self.send_header("Content-Length", len(sent))
        self.end_headers()
        self.wfile.write(sent)

    do_PUT = do_POST = do_DELETE = do_GET  # noqa: N815

    def log_message(self, *args):
        pass
