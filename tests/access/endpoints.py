"""Every request that the URL map can route, with each admin command spelled out."""

import re
from inspect import unwrap
from typing import NamedTuple

from django.urls import URLResolver, get_resolver
from django.views.generic import RedirectView

from ledger.admin.commands import Command

# It fits every kind of path parameter, and names nothing: a refusal must come before any lookup.
NOTHING = "00000000-0000-7000-8000-000000000000"
_COMMAND = re.compile(r"do/<slug:\w+>")
_PARAMETER = re.compile(r"\(\?P<(\w+)>[^)]*\)|<[\w:]+>")


class Endpoint(NamedTuple):
    method: str
    # Each parameter is written ID, and an app's label APP.
    path: str
    only_redirects: bool

    def __str__(self):
        return f"{self.method} {self.path}{' (redirect)' if self.only_redirects else ''}"

    @property
    def url(self):
        return self.path.replace("ID", NOTHING).replace("APP", "identity")


def all_endpoints():
    found = {
        Endpoint(method, path, _only_redirects(pattern.callback))
        for route, pattern in _routes(get_resolver().url_patterns, "/")
        for path in _paths(route, pattern)
        for method in _methods(pattern)
    }
    return sorted(found, key=lambda endpoint: (endpoint.path, endpoint.method))


def _routes(patterns, prefix):
    for pattern in patterns:
        route = prefix + str(pattern.pattern).removeprefix("^").removesuffix("$")
        if isinstance(pattern, URLResolver):
            yield from _routes(pattern.url_patterns, route)
        else:
            yield route, pattern


def _paths(route, pattern):
    routes = [route]
    if _COMMAND.search(route):
        routes = [_COMMAND.sub(f"do/{command.name}", route) for command in _commands(route, pattern.callback)]
    return [_PARAMETER.sub(_stand_in, each) for each in routes]


def _commands(route, callback):
    """A model admin lists its commands. A page's are in the tuples of its module."""
    view = unwrap(callback, stop=lambda view: hasattr(view, "__self__"))
    if hasattr(view, "__self__"):
        return view.__self__.commands if "object_id" in route else view.__self__.list_commands
    named = [view.__globals__.get(name) for name in view.__code__.co_names]
    tuples = [value for value in named if isinstance(value, tuple)]
    commands = [item for items in tuples for item in items if isinstance(item, Command)]
    assert commands, f"Put the commands of {route} in a tuple in {view.__module__}."
    return commands


def _stand_in(parameter):
    return "APP" if parameter[1] == "app_label" else "ID"


def _only_redirects(view):
    return getattr(view, "view_class", None) is RedirectView


def _methods(pattern):
    view = pattern.callback
    if hasattr(view, "actions"):
        return [method.upper() for method in view.actions if method != "head"]
    if hasattr(view, "cls"):
        return [method.upper() for method in ("get", "post", "put", "patch", "delete") if hasattr(view.cls, method)]
    return ["GET", "POST"]
