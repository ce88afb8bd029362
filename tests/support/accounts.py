import itertools

from django.test import Client

from ledger.formats import canonical
from ledger.identity import services
from ledger.runtime import context

PASSWORD = "a generated test password"
_numbers = itertools.count(1)


def as_operator():
    """With the authority of the command line. Also a decorator."""
    return context.acting(recorded_by="system:cli")


@as_operator()
def staff_with(*roles):
    return services.create_staff(
        username=f"{'-'.join(roles) or 'staff'}{next(_numbers)}", password=PASSWORD, roles=list(roles)
    )


class Api:
    """Paths are relative to /api/v1/. A body is JSON, unless it is bytes already."""

    @as_operator()
    def __init__(self, role):
        self.token, self.secret = services.create_token(name=f"test {role}", role=role)
        self.client = Client(headers={"Authorization": f"Bearer {self.secret}"})

    def get(self, path, **query):
        return self.client.get(self._url(path), query or None)

    def post(self, path, body=None, *, key=None):
        headers = {"Idempotency-Key": key} if key else {}
        return self.client.post(self._url(path), self._bytes(body), "application/json", headers=headers)

    def delete(self, path, body=None):
        return self.client.delete(self._url(path), self._bytes(body), "application/json")

    def _url(self, path):
        return path if path.startswith(("/", "http")) else f"/api/v1/{path}"

    def _bytes(self, body):
        return body if isinstance(body, bytes) else b"" if body is None else canonical.encode(body)


def refusal(response):
    """A problem document's status, code and field."""
    assert response["Content-Type"] == "application/problem+json"
    problem = canonical.decode(response.content)
    return response.status_code, problem["code"], problem.get("field")
