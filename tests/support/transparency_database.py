"""A stand-in for the EU's Transparency Database, on loopback, with the rules of its batch API."""

import json
import re
from contextlib import suppress
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from uuid import uuid4

from moderation import categories
from tests.support.facts import SHARED_DATA

TOKEN = "1|a-made-up-token"


def _codes(prefix, names):
    return {prefix + name for name in names.split()}


VALUES = {
    "decision_visibility": {"DECISION_VISIBILITY_OTHER"}
    | _codes("DECISION_VISIBILITY_CONTENT_", "REMOVED DISABLED DEMOTED AGE_RESTRICTED INTERACTION_RESTRICTED LABELLED"),
    "decision_monetary": _codes("DECISION_MONETARY_", "SUSPENSION TERMINATION OTHER"),
    "decision_provision": _codes(
        "DECISION_PROVISION_", "PARTIAL_SUSPENSION PARTIAL_TERMINATION TOTAL_SUSPENSION TOTAL_TERMINATION"
    ),
    "decision_account": _codes("DECISION_ACCOUNT_", "SUSPENDED TERMINATED"),
    "account_type": _codes("ACCOUNT_TYPE_", "BUSINESS PRIVATE"),
    "decision_ground": _codes("DECISION_GROUND_", "ILLEGAL_CONTENT INCOMPATIBLE_CONTENT"),
    "content_type": _codes("CONTENT_TYPE_", "APP AUDIO IMAGE PRODUCT SYNTHETIC_MEDIA TEXT VIDEO OTHER"),
    "source_type": _codes("SOURCE_", "ARTICLE_16 TRUSTED_FLAGGER TYPE_OTHER_NOTIFICATION VOLUNTARY"),
    "automated_decision": _codes("AUTOMATED_DECISION_", "FULLY PARTIALLY NOT_AUTOMATED"),
    "automated_detection": {"Yes", "No"},
    "incompatible_content_illegal": {"Yes", "No"},
    "category": set(categories.CATEGORIES),
    "category_specification": {"KEYWORD_STALKING"}.union(*categories.KEYWORDS.values()),
    "territorial_scope": set(categories.COUNTRIES),
}
if (_enums := SHARED_DATA / "dsa/enums.json").exists():
    # The Commission's own lists are the better judge.
    VALUES |= {name: set(values) for name, values in json.loads(_enums.read_text()).items()}
VALUES["category_addition"] = VALUES["category"]
LISTS = {"decision_visibility", "content_type", "category_addition", "category_specification", "territorial_scope"}
DECISIONS = ("decision_visibility", "decision_monetary", "decision_provision", "decision_account")
REQUIRED = (
    *("decision_ground", "content_type", "category", "content_date", "application_date", "decision_facts"),
    *("source_type", "automated_detection", "automated_decision", "puid"),
)
# Each is required with this value of another field, and dropped without it.
CONDITIONAL = {
    "decision_visibility_other": ("decision_visibility", "DECISION_VISIBILITY_OTHER"),
    "decision_monetary_other": ("decision_monetary", "DECISION_MONETARY_OTHER"),
    "content_type_other": ("content_type", "CONTENT_TYPE_OTHER"),
    "illegal_content_legal_ground": ("decision_ground", "DECISION_GROUND_ILLEGAL_CONTENT"),
    "illegal_content_explanation": ("decision_ground", "DECISION_GROUND_ILLEGAL_CONTENT"),
    "incompatible_content_ground": ("decision_ground", "DECISION_GROUND_INCOMPATIBLE_CONTENT"),
    "incompatible_content_explanation": ("decision_ground", "DECISION_GROUND_INCOMPATIBLE_CONTENT"),
}
LONGEST = {
    **dict.fromkeys((*CONDITIONAL, "category_specification_other", "source_identity", "puid"), 500),
    **dict.fromkeys(("illegal_content_explanation", "incompatible_content_explanation"), 2000),
    "decision_ground_reference_url": 500,
    "decision_facts": 5000,
}
PATTERNS = {"puid": "[A-Za-z0-9_-]+", "decision_ground_reference_url": r"https?://\S+", "content_language": "[A-Z]{2}"}
EARLIEST = {
    "content_date": date(2000, 1, 1),
    "application_date": date(2020, 1, 1),
    **{f"end_date_{name}_restriction": date.min for name in ("visibility", "monetary", "service", "account")},
}


def kept(statement):
    """Without the conditional fields whose condition fails."""
    dropped = {name for name, (other, value) in CONDITIONAL.items() if value not in (statement.get(other) or "")}
    dropped |= {"source_identity"} if statement.get("source_type") == "SOURCE_VOLUNTARY" else set()
    dropped |= set() if "incompatible_content_ground" not in dropped else {"incompatible_content_illegal"}
    return {name: value for name, value in statement.items() if name not in dropped}


def errors_in(statement):
    required = [
        *REQUIRED,
        *(name for name, (other, value) in CONDITIONAL.items() if value in (statement.get(other) or "")),
    ]
    required += [] if any(map(statement.get, DECISIONS)) else DECISIONS
    errors = {name: [f"The {name} field is required."] for name in required if not statement.get(name)}
    invalid = [name for name, value in kept(statement).items() if not _is_valid(name, value)]
    return {name: [f"The {name} is invalid."] for name in invalid} | errors


def _is_valid(name, value):
    if value is None:
        return name != "category_addition"
    if name in LISTS:
        return isinstance(value, list) and set(value) <= VALUES[name]
    if name == "content_id":
        return isinstance(value, dict) and re.fullmatch("[0-9]{13}", str(value.get("EAN-13")))
    if not isinstance(value, str):
        return False
    if name in EARLIEST:
        with suppress(ValueError):
            return len(value) == 10 and EARLIEST[name] <= date.fromisoformat(value) <= date(2038, 1, 1)
        return False
    fits = len(value) <= LONGEST.get(name, len(value)) and re.fullmatch(PATTERNS.get(name, "(?s).*"), value)
    return fits and value in VALUES.get(name, [value])


class TransparencyDatabase(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.token = f"http://127.0.0.1:{self.server_port}", TOKEN
        # By puid. Nothing changes or removes one.
        self.statements = {}
        # How many statements each call had, and the puids that were asked about.
        self.calls, self.asked = [], []
        # A status to give to everything; whether another call has locked each puid; how many answers get lost.
        self.outage, self.locked, self.answers_to_lose = None, False, 0
        self.errors_in = errors_in

    def __enter__(self):
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def answer(self, method, path, headers, body):
        if self.outage:
            return self.outage, "Too Many Attempts." if self.outage == 429 else "Unavailable"
        if headers["Authorization"] != f"Bearer {self.token}":
            return 401, {"message": "Unauthenticated."}
        if {headers["Accept"], headers["Content-Type"]} != {"application/json"}:
            return 302, "Redirecting"
        if method == "GET" and (found := re.fullmatch("/api/v1/statement/existing-puid/(.+)", path)):
            self.asked.append(puid := found[1])
            return (302 if puid in self.statements else 404), {"message": "statement of reason", "puid": puid}
        if (method, path) == ("POST", "/api/v1/statements"):
            return self._store(json.loads(body)["statements"])
        return 404, {"message": "Not found."}

    def _store(self, statements):
        self.calls.append(len(statements))
        if not 1 <= len(statements) <= 100:
            return 422, {"errors": {"statements": ["The statements must have between 1 and 100 items."]}}
        if errors := {f"statement_{n}": found for n, one in enumerate(statements) if (found := self.errors_in(one))}:
            return 422, {"errors": errors}
        puids = [one["puid"] for one in statements]
        if used := [puid for puid in puids if puid in self.statements or puids.count(puid) > 1 or self.locked]:
            return 422, {"errors": {"puid": ["The identifiers are not all unique."], "existing_puids": used}}
        self.statements |= {one["puid"]: kept(one) for one in statements}
        if self.answers_to_lose:
            self.answers_to_lose -= 1
            raise ConnectionResetError
        return 201, {"statements": [kept(one) | {"uuid": str(uuid4())} for one in statements]}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        status, answer = self.server.answer(self.command, self.path, self.headers, body)
        content = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self):
        self.do_POST()

    def log_message(self, *args):
        pass
