"""Schemathesis against our own OpenAPI schema. Real ids and awkward values are mixed into what it invents."""

import json
import re
from random import Random
from urllib.parse import quote, urlencode

import pytest
import requests
import schemathesis
from drf_spectacular.generators import SchemaGenerator
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.core.failures import FailureGroup
from schemathesis.core.transport import Response
from schemathesis.specs.openapi import checks

from ledger import retention
from moderation.automation import starters
from tests.support import awkward, uploads
from tests.support.accounts import Api, refusal

CHECKS = [checks.status_code_conformance, checks.content_type_conformance, checks.response_schema_conformance]
EVENT = {"event_type": "post.updated", "aggregate_type": "post", "aggregate_id": "p2", "payload": {"body": "New"}}


class Caller:
    def __init__(self, crashes):
        self.rng, self.crashes, self.faults, self.succeeded = Random(8), crashes, {}, set()
        # Two, because some steps need a second person.
        self.owners = [Api("owner"), Api("owner")]
        for api in self.owners:
            api.client.raise_request_exception = False

    def listed(self, path, field="id"):
        rows = self.owners[0].get(path, limit=20).json().get("results", [])
        return [row[field] for row in rows if field in row] or ["none"]

    def real_values(self, path):
        members, posts = ["u1", "u2", "u3", "u9"], [f"p{number}" for number in range(2, 40)]
        values = {name: [value] for name, value in EVENT.items()}
        values |= dict.fromkeys(("user_id", "reporter_id", "appellant_id", "owner_user_id", "author_user_id"), members)
        values |= dict.fromkeys(("target_id", "resource_id", "post_id"), posts)
        values |= {name: ["post"] for name in ("target_type", "resource_type")}
        values |= {name: ["Some words"] for name in ("statement", "text", "title")}
        values |= {"reason": ["spam"], "action": ["hide"], "q": ["mulch"], "from": [1], "days": [30]}
        values |= {"subject": list(retention.policy_subjects), "assigned_moderator_user_id": [self.owners[0].token.id]}
        values |= {"url": ["https://hooks.invalid/"], "event_types": [["*"]], "before": ["2001-01-01"]}
        if "{" in path and "{aggregate" not in path:
            collection, name = re.match(r"(.*?)\{(\w+)\}", path).groups()
            values[name] = self.listed(collection, name)
        if path.endswith("appeals/"):
            values["decision_id"] = self.listed("actions/")
            values["appellant_id"] = self.listed("actions/", "user_id")[:1]
        if "/automations/" in path:
            values |= {name: [value] for name, value in starters.STARTERS[0].items()} | {"from": ["2001-01-01"]}
        if path.endswith("scores/"):
            values |= {"name": ["toxicity"], "value": [0.5]}
        return values

    def mixed(self, invented, real, known, odd_values):
        """Mostly what would be accepted, so that one bad field gets as far as it can."""
        if not isinstance(invented, dict) or self.rng.random() < 0.2:
            return invented
        fields = {name: value for name, value in invented.items() if known.get(name) or self.rng.random() < 0.1}
        for name, required in known.items():
            if name in real and (required or self.rng.random() < 0.5):
                fields[name] = self.rng.choice(real[name])
        if known and self.rng.random() < 0.6:
            name = self.rng.choice(list(known))
            is_time = re.search(r"(^|_)(at|to|before)$", name) and self.rng.random() < 0.7
            fields[name] = self.rng.choice(
                awkward.CURSORS if name == "cursor" else awkward.TIMES if is_time else odd_values
            )
        return fields

    def send(self, case, real, body_fields):
        operation, rng = case.operation, self.rng
        ids = {
            name: rng.choice(real[name] if rng.random() < 0.85 else [invented, *awkward.IN_A_FORM])
            for name, invented in (case.path_parameters or {}).items()
        }
        path = operation.path.format_map({name: _in_url(value) for name, value in ids.items()})
        parameters = {each.name: each.is_required for each in operation.query}
        query = self.mixed(case.query or {}, real, parameters, awkward.IN_A_FORM)
        path += "?" + urlencode(query, doseq=True, errors="surrogatepass")
        has_body = isinstance(case.body, dict | list | str | int | float)
        body = self.mixed(case.body, real, body_fields, awkward.IN_JSON) if has_body else None
        data, content_type = json.dumps(body, default=repr) if has_body else "", "application/json"
        if case.media_type == "multipart/form-data" and isinstance(body, dict):
            fields = {name: ascii(body[name]).strip("'") for name in ("owner_user_id", "post_id") if name in body}
            data, content_type = uploads.form(uploads.picture(), rng.choice(awkward.IN_A_FORM), **fields)
        headers = rng.choice([{}, {"Idempotency-Key": f"key {rng.randrange(200)}"}])
        before = None if case.method == "GET" else awkward.stored()
        client = rng.choice(self.owners).client
        response = client.generic(case.method, path, data, content_type, headers=headers)
        if fault := self.fault_in(case, response, before):
            self.faults[fault] = f"{case.method} {path[:200]} {data[:300]!a}"
        if response.status_code < 300:
            self.succeeded.add(operation.label)

    def fault_in(self, case, response, before):
        if response.status_code >= 500:
            return self.crashes.pop() if self.crashes else response.text
        if response.status_code >= 400 and before and (tables := awkward.changed_since(before)):
            return f"{case.operation.label} was refused, and wrote to {tables}."
        # An awkward id can turn the path into another one.
        if response.resolver_match is None or response.status_code == 301:
            return None
        try:
            case.validate_response(_as_schemathesis_has_it(response), checks=CHECKS)
        except FailureGroup as failures:
            return f"{case.operation.label}: {failures.exceptions[0].title}: {failures.exceptions[0].message[:300]}"
        return None


def _in_url(value):
    return quote(str(value), safe="", errors="surrogatepass")


def _as_schemathesis_has_it(response):
    request = requests.Request(response.request["REQUEST_METHOD"], "http://testserver/").prepare()
    headers = {name: [value] for name, value in response.items()}
    return Response(response.status_code, headers, response.getvalue(), request, elapsed=0, verify=False)


def _body_fields(document, operation):
    """Whether each is required."""
    for content in operation.definition.raw.get("requestBody", {}).get("content", {}).values():
        shape = content["schema"]
        while "properties" not in shape:
            shapes = document["components"]["schemas"]
            shape = shape["oneOf"][0] if "oneOf" in shape else shapes[shape["$ref"].rpartition("/")[2]]
        return {name: name in shape.get("required", ()) for name in shape["properties"]}
    return {}


def _cases(operation, count):
    cases = []
    modes = [GenerationMode.POSITIVE] * 3 + [GenerationMode.NEGATIVE]

    @settings(max_examples=count, phases=[Phase.generate])
    @given(st.one_of([operation.as_strategy(mode) for mode in modes]))
    def collect(case):
        cases.append(case)

    collect()
    return cases


def test_no_request_crashes_breaks_the_schema_or_is_half_done(community, crashes):
    document = json.loads(json.dumps(SchemaGenerator().get_schema(public=True), default=str))
    operations = [found.ok() for found in schemathesis.openapi.from_dict(document).get_all_operations()]
    caller = Caller(crashes)
    # What removes things goes last, so that the others find them.
    for operation in sorted(operations, key=lambda operation: operation.method == "delete"):
        real, fields = caller.real_values(operation.path), _body_fields(document, operation)
        inputs = len(fields) + len(list(operation.query))
        cases = _cases(operation, 2 * awkward.ROUNDS)
        for number in range((4 + inputs) * awkward.ROUNDS):
            caller.send(cases[number % len(cases)], real, fields)

    if caller.faults:
        pytest.fail("\n\n".join(f"{request}\n{fault}" for fault, request in caller.faults.items()), pytrace=False)
    assert len(caller.succeeded) > len(operations) * 0.6
    awkward.assert_sound()


@pytest.mark.parametrize("path", ["cases/", "jobs/", "search/"])
def test_cursor_with_a_nul_is_refused(api, path):
    needed = {"q": "x"} if path == "search/" else {}
    assert refusal(api("owner").get(path, cursor=awkward.CURSORS[0], **needed)) == (400, "invalid", "cursor")
