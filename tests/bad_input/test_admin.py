"""Walks the admin by its own links, and fills each parameter and form that it finds with awkward values."""

from collections import deque
from random import Random
from urllib.parse import quote, urlencode

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import resolve

from ledger.recorder import record
from tests.support import awkward
from tests.support.facts import edit, member, order, post, thread
from tests.support.pages import Form, Page

FIRST, LAST = ("0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z")
LOCAL_TIMES = ["0001-01-01", "0001-01-01T00:00", "9999-12-31", "9999-12-31T23:59:59"]


class Walker:
    def __init__(self, client, crashes):
        self.client, self.crashes, self.faults, self.rng = client, crashes, {}, Random(8)
        client.raise_request_exception = False

    def walk(self, *starts):
        """One of each kind of link and form."""
        waiting, found = deque(Form("get", url, {}) for url in starts), {}
        while waiting:
            form = waiting.popleft()
            response = self.send(form, self.filled(form))
            if response.status_code == 302:
                response.content = f'<a href="{response.url}">'
            for other in Page(form.url, response.text).forms if "html" in response["Content-Type"] else ():
                if (kind := _kind(other)) not in found:
                    is_new_page = not any(kind[:2] == seen[:2] for seen in found)
                    found[kind] = other
                    if other.method == "get" and is_new_page:
                        waiting.append(other)
        return list(found.values())

    def filled(self, form):
        return {
            name: SimpleUploadedFile("a.jsonl", b"\xff\0") if kind == "file" else self.rng.choice(values or [""])
            for name, (kind, values) in form.fields.items()
        }

    def spoil(self, form, name):
        is_time = form.fields[name][0].startswith("date")
        self.send(form, self.filled(form) | {name: self.rng.choice(LOCAL_TIMES if is_time else awkward.IN_A_FORM)})

    def spoil_id(self, form):
        for name, value in resolve(form.url).kwargs.items():
            if name.endswith("id"):
                url = form.url.replace(f"/{value}/", f"/{quote(self.rng.choice(awkward.IN_A_FORM), safe='')}/")
                self.send(form._replace(url=url), self.filled(form))

    def send(self, form, data):
        before = awkward.stored() if form.method == "post" else None
        response = self.client.post(form.url, data) if before else self.client.get(f"{form.url}?{urlencode(data)}")
        request = f"{form.method} {form.url[:200]} {data!a:.400}"
        if response.status_code >= 500:
            self.faults[self.crashes.pop() if self.crashes else "The ledger cannot answer."] = request
        elif before and _is_refusal(response) and (tables := awkward.changed_since(before)):
            self.faults[f"{resolve(form.url).route} refused, and wrote to {tables}."] = request
        if response.streaming:
            response.getvalue()
        return response

    def assert_no_faults(self):
        if self.faults:
            pytest.fail("\n\n".join(f"{request}\n{fault}" for fault, request in self.faults.items()), pytrace=False)


def _kind(form):
    match = resolve(form.url)
    names = [value for name, value in match.kwargs.items() if not name.endswith("id") and "catalog" not in match.route]
    return form.method, (match.route, *names), tuple(sorted(form.fields))


def _is_refusal(response):
    return response.status_code >= 400 or any(getattr(each.get("form"), "errors", None) for each in _contexts(response))


def _contexts(response):
    return response.context if isinstance(response.context, list) else [response.context or {}]


def test_no_parameter_or_form_crashes_a_page_or_is_half_done(community, admin_as, crashes):
    walker = Walker(admin_as("owner"), crashes)
    forms = walker.walk("/admin/")
    inputs = {(_kind(form)[:2], name): form for form in forms for name in form.fields if name != "csrfmiddlewaretoken"}
    for _ in range(awkward.ROUNDS):
        for (_, name), form in walker.rng.sample(list(inputs.items()), 100):
            walker.spoil(form, name)
        for form in walker.rng.sample(forms, 20):
            walker.spoil_id(form)

    walker.assert_no_faults()
    assert len(inputs) > 100
    assert walker.client.get("/admin/").status_code == 200
    awkward.assert_sound()


def test_first_and_last_moments_reach_every_page_and_job(admin_as, api, crashes):
    record(*(fact(occurred_at=FIRST) for fact in (member, thread, post, order)))
    record(edit(occurred_at=LAST), order(occurred_at=LAST), post("p2", occurred_at=LAST))
    owner = api("owner")
    owner.post("reports/", {"target_type": "post", "target_id": "p1", "reporter_id": "u2", "reason": "spam"})
    post_id, held = {"resource_type": "post", "resource_id": "p1"}, {"reason": "A dispute"}
    for when in (FIRST, LAST):
        for path, body in [
            ("suspensions/", {"user_id": "u1", "reason": "Adverts", "valid_to": when}),
            ("privacy/holds/", post_id | held | {"starts_at": when}),
            ("privacy/holds/", post_id | held | {"ends_at": when}),
            ("privacy/deletions/", post_id | {"received_at": when}),
            ("privacy/exports/", {"user_id": "u1"}),
            ("archives/", {"before": when}),
        ]:
            assert owner.post(path, body).status_code in (200, 201, 202, 400, 409)
    awkward.assert_sound()
    walker = Walker(admin_as("owner"), crashes)
    walker.walk("/admin/", "/admin/find/?q=body")
    walker.assert_no_faults()


@pytest.mark.parametrize(
    ("url", "status"),
    [
        ("content/post/?created_at__year=0", 400),
        ("content/post/?version__range=1", 400),
        ("content/post/?id__regex=(", 400),
        ("content/post/?thread_id=t1&hidden__exact=0", 200),
        ("search/?s=a&page=x", 404),
        ("r/1/x/", 404),
    ],
)
def test_address_that_no_page_links_to_is_answered(admin_as, url, status):
    assert admin_as("owner").get(f"/admin/{url}").status_code == status
