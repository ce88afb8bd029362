"""The links and forms of an admin page."""

from html.parser import HTMLParser
from typing import NamedTuple
from urllib.parse import parse_qsl, urljoin, urlsplit

# These would end the session that does the walking, or record a wrong code on purpose.
AVOIDED = ("/logout/", "/password_change/", "/two-step/")
PLAUSIBLE = {"number": "30", "date": "2025-01-01", "url": "https://hooks.invalid/", "password": "a generated password"}


class Form(NamedTuple):
    method: str
    url: str
    # By name: the input's type, and values that a browser could send for it.
    fields: dict[str, tuple[str, list[str]]]


class Page(HTMLParser):
    """Its links, each as a form that sends its query, and its forms."""

    def __init__(self, url, html):
        super().__init__()
        self.url, self.forms, self._fields, self._select = url, [], {}, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "a" and given.get("href"):
            self._add("get", given["href"])
        elif tag == "form":
            self._fields = self._add(given.get("method", "get").lower(), given.get("action") or self.url)
        elif tag == "option" and self._select is not None:
            self._select.append(given.get("value") or "")
        elif tag in ("input", "textarea", "select", "button") and given.get("name"):
            kind = given.get("type", tag)
            _, values = self._fields.setdefault(given["name"], (kind, []))
            self._select = values if tag == "select" else None
            if tag != "select":
                values.append(given.get("value") or (PLAUSIBLE.get(kind, "p3") if "required" in given else ""))

    def _add(self, method, target):
        url = urlsplit(urljoin(self.url, target))
        fields = {name: ("link", [value]) for name, value in parse_qsl(url.query)}
        if not url.netloc and url.path.startswith("/admin/") and not url.path.endswith(AVOIDED):
            self.forms.append(Form(method, url.path, fields))
        return fields
