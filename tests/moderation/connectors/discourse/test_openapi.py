import json
import re

import jsonschema

from tests.support import connecting, privacy
from tests.support.discourse import ACT_AND_HANG_UP
from tests.support.facts import shared_data
from tests.support.moderating import done

# The file lacks the review queue, private messages' list and every undoing, and these parameters.
UNDESCRIBED = r"/review|/private-posts|.*/(recover|unhide|unsuspend)$"
UNDESCRIBED_PARAMETERS = {
    "/latest.json": {"page"},
    "/posts.json": {"is_warning"},
    "/post_actions.json": {"take_action"},
}


def test_every_request_fits_discourses_openapi_file(forum, desk):
    described = json.loads(shared_data("discourse/openapi.json").read_text())["paths"]
    forum.faults = [("POST", "/posts", ACT_AND_HANG_UP)]
    targets = [("hide", "forum:1"), ("hide", "forum:2"), ("lock", "forum:1", "thread"), ("hide", "forum:1", "thread")]
    for decision in (*targets, ("warn", "forum:2")):
        taken = desk.act(*decision)
        connecting.enforce()
        desk.reverse(taken) if decision[0] != "warn" else forum.enforce_and_echo()
    desk.suspend("forum:2")
    done(forum.owner.post("connections/forum/check/"))
    privacy.erased("user", "forum:3")
    forum.owner.post("anonymisations/", {"user_id": "forum:3"})
    connecting.enforce()
    checked = set()
    for request in (one for one in forum.requests if not re.match(UNDESCRIBED, one.path)):
        (path,) = [one for one in described if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", one), request.path)]
        operation, extra = described[path][request.method.lower()], UNDESCRIBED_PARAMETERS.get(path, set())
        parameters = {one["name"]: one for one in operation.get("parameters", ())}
        assert all(name in request.headers for name, one in parameters.items() if one["in"] == "header")
        fits(
            {name: request.query[name] for name in request.query.keys() - extra},
            {"properties": {name: one["schema"] for name, one in parameters.items() if one["in"] == "query"}},
        )
        if request.form:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            fits({name: request.form[name] for name in request.form.keys() - extra}, schema)
        checked.add((request.method, path))
    assert len(checked) == 15, checked


def fits(given, schema):
    types = {name: one.get("type") for name, one in schema["properties"].items()}
    typed = {
        name: json.loads(text) if types.get(name) in ("integer", "boolean") else text for name, text in given.items()
    }
    jsonschema.validate(typed, schema | {"additionalProperties": False})
