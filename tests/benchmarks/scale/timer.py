import re
import statistics
import time
from collections import defaultdict
from contextlib import contextmanager

from django.test import Client

from tests.support.accounts import Api

# Of each thing, only the latest calls count.
SAMPLES = 9


class Timer:
    def __init__(self):
        self._milliseconds = defaultdict(list)

    @contextmanager
    def timing(self, name):
        started = time.perf_counter()
        yield
        self._milliseconds[name].append(1000 * (time.perf_counter() - started))

    def client(self, **options):
        """Times each request under its method and route, the names in its query, and the client's `note`."""
        client = Client(**options)
        client.note, send = "", client.request

        def request(**environ):
            started = time.perf_counter()
            response = send(**environ)
            response.body = response.getvalue()
            took = 1000 * (time.perf_counter() - started)
            if response.status_code < 400:
                query = ",".join(sorted(response.wsgi_request.GET))
                route = route_of(response.resolver_match) + (query and f"?{query}")
                name = f"{environ['REQUEST_METHOD']} {route} {client.note}"
                self._milliseconds[name.strip()].append(took)
            return response

        client.request = request
        return client

    def api(self, role):
        api = Api(role)
        api.client = self.client(headers={"Authorization": f"Bearer {api.secret}"})
        return api

    def take(self):
        """Median milliseconds by name, since the last time."""
        medians = {name: statistics.median(times[-SAMPLES:]) for name, times in self._milliseconds.items()}
        self._milliseconds.clear()
        return medians


def route_of(match):
    return re.sub(r"\(\?P<\w+>[^)]*\)|<[^>]*>", "*", match.route).replace("^", "").replace("$", "").replace("\\", "")
