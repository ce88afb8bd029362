"""Finding all that can be read: REST from the schema, and the admin by its own links."""

import re
from collections import deque

from django.urls import resolve
from drf_spectacular.generators import SchemaGenerator

from ledger.log import tree
from ledger.store import event_store
from tests.support.pages import Form, Page

SEARCHES = {
    "common words": "question answer",
    "a phrase": '"stack exchange"',
    "a rare word": "derailleur",
    "no match": "zzyzx",
}


def operations():
    paths = SchemaGenerator().get_schema(public=True)["paths"]
    return {(method.upper(), path): described for path in paths for method, described in paths[path].items()}


def rest(api):
    """Each GET, alone and with each of its parameters. Ids and values come from the first row of its list."""
    event = event_store.sealed(tree.size() // 2, 1)[0]
    known = {"event_id": event.event_id, "aggregate_type": "post", "aggregate_id": "long-7", "user_id": "prolific"}
    known |= {"q": "bicycle", "from": event.position, "before": "2999-01-01", "after": 1, "view": "summary"}
    known |= {"version": 1, "at": "2999-01-01T00:00:00Z", "thread_id": "long", "category_id": "meta", "open": "true"}
    for (method, path), described in operations().items():
        if method != "GET":
            continue
        parameters = {each["name"]: each for each in described.get("parameters", ()) if each["in"] == "query"}
        needed = {name: known[name] for name, each in parameters.items() if each.get("required")}
        listed = api.get(path.partition("{")[0], **({"user_id": "prolific"} if "notif" in path else needed))
        rows = listed.json().get("results") if listed.status_code == 200 and b"results" in listed.body else None
        values = known | {name: value for name, value in (rows or [{}])[0].items() if value and "events" not in path}
        if set(re.findall(r"{(\w+)}", path)) <= values.keys():
            yield path.format_map(values), needed, ""
            for name in parameters.keys() - needed.keys():
                is_time = name.endswith(("_after", "_before"))
                if value := "2015-01-01T00:00:00Z" if is_time else values.get(name):
                    yield path.format_map(values), needed | {name: value}, ""


def admin(client):
    """One of each page, and of each set of names in a query, that a link leads to."""
    waiting, seen = deque([Form("get", "/admin/", {})]), set()
    while waiting:
        form = waiting.popleft()
        query = {name: values[0] for name, (_, values) in form.fields.items() if values}
        response = client.get(form.url, query)
        yield form.url, query, ""
        html = f'<a href="{response.url}">' if response.status_code == 302 else response.body.decode(errors="replace")
        for link in Page(form.url, html).forms if "html" in response["Content-Type"] else ():
            # Filters are tried one at a time.
            kind = resolve(link.url).route, *sorted(link.fields)
            if link.method == "get" and kind not in seen and not (query and link.url == form.url):
                seen.add(kind)
                if "q" in link.fields:
                    link = link._replace(fields={"q": ("text", ["bicycle" if "search" in link.url else "prolific"])})
                waiting.append(link)


def large(case_id):
    """The long thread, the prolific member, the contested post and its case; searches; and the public log."""
    paths = [f"/admin/content/post/long-0/{tab}/" for tab in ("change", "history", "compare", "replay")]
    paths += ["/admin/content/thread/long/change/", "/admin/identity/member/prolific/change/"]
    paths += [f"/admin/moderation/case/{case_id}/change/", f"/api/v1/cases/{case_id}/", "/api/v1/history/post/long-0/"]
    yield from ((path, {}, "(large)") for path in paths)
    yield "/api/v1/entities/post/long-0/", {"version": 1500}, "(large)"
    for note, words in SEARCHES.items():
        yield "/api/v1/search/", {"q": words}, f"({note})"
    for path in ("/healthz", "/notice/", "/log/checkpoint", "/log/tile/0/001", "/log/tile/entries/001"):
        yield path, {}, path.rpartition("tile")[2] * ("tile" in path)


def starred(path):
    return re.sub(r"{\w+}", "*", path)
