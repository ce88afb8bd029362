import pytest
from django.test import Client

from tests.support import connecting
from tests.support.accounts import Api
from tests.support.discourse import KEY, Discourse
from tests.support.discourse_forum import days_ago
from tests.support.moderating import made


class Connected(Discourse):
    """A stand-in, with the ledger's connection `forum` to it."""

    def connect(self, **more):
        self.owner = Api("owner")
        body = {"name": "forum", "platform": "discourse", "url": self.url, "api_key": KEY}
        self.secret = made(self.owner.post("connections/", body | more))["webhook_secret"]

    def post_hook(self, hook):
        return Client().post("/hooks/forum/", hook.body, "application/json", headers=hook.headers(self.secret))

    def deliver(self, hooks=None):
        """Send these webhooks, or all that are queued, and let the ledger fetch what they leave unclear."""
        if hooks is None:
            hooks, self.hooks = self.hooks, []
        assert [self.post_hook(hook).status_code for hook in hooks] == [200] * len(hooks)
        connecting.fetch_wanted("forum")

    def enforce_and_echo(self):
        connecting.enforce()
        self.deliver()
        connecting.poll("forum")

    def lose_hooks(self):
        lost, self.hooks = self.hooks, []
        return lost

    def health(self):
        return self.owner.get("connections/forum/").json()["health"]


@pytest.fixture
def unconnected():
    with Connected() as server:
        yield server


@pytest.fixture
def empty(unconnected):
    unconnected.connect()
    return unconnected


@pytest.fixture
def forum(empty):
    """Ann (1) started topic 1 with post 1, and Bob (2) replied with post 2. Cy (3) has written nothing."""
    empty.ann, empty.bob, empty.cy = (empty.add_user(name, days_ago(9)) for name in ("ann", "bob", "cy"))
    empty.topic = empty.add_topic(empty.ann, "Chains", days_ago(2))
    empty.first = empty.add_post(empty.ann, empty.topic, "Which oil?", days_ago(2))
    empty.reply = empty.add_post(empty.bob, empty.topic, "Buy <my> snake oil", days_ago(1))
    empty.deliver()
    return empty
