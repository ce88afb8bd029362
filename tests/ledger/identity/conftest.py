import pytest
from django.test import Client

from tests.support.accounts import PASSWORD, as_operator


class Browser(Client):
    """A client that uses the real login page."""

    def __init__(self, address="192.0.2.1"):
        super().__init__(REMOTE_ADDR=address)

    def log_in(self, username, password=PASSWORD):
        return self.post("/admin/login/", {"username": str(username), "password": password})

    def send_code(self, code):
        return self.post("/admin/login/", {"code": code})

    @property
    def is_in(self):
        answers = {self.get(path).status_code == 200 for path in ("/admin/", "/api/v1/log/key/")}
        assert len(answers) == 1, "the admin and the API disagree"
        return answers.pop()


@pytest.fixture
def browser():
    return Browser


@pytest.fixture(autouse=True)
def on_the_command_line():
    with as_operator():
        yield
