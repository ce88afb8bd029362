"""What the ledger talks to besides its clients: a Discourse forum, the EU's database, a mail server and a witness."""

from threading import Thread

from tests.faults.clients import BAD_WORD, Client
from tests.support import discourse, members, witnesses
from tests.support.transparency_database import TransparencyDatabase


class Outsiders(Client):
    """Sets the stand-ins up, and gives them work. Each check yields what is wrong, or not yet done."""

    def __init__(self, site, notebook, seed, stack):
        super().__init__(site, notebook, "outsiders", seed)
        self.mailbox, self._stack = site.mailbox, stack
        self.forum, self.database = (
            stack.enter_context(discourse.Discourse()),
            stack.enter_context(TransparencyDatabase()),
        )
        self.posts, self.hidden, self.notifiers = [], [], []

    def connect(self):
        self.witness = witnesses.StandIn(trusted=self.get("log/key/").text.strip())
        Thread(target=self.witness.serve_forever, args=[0.01], daemon=True).start()
        self._stack.callback(self.witness.__exit__)
        self.post("witnesses/", {"url": self.witness.url, "key": self.witness.key})
        self.post("transparency/database/", {"url": self.database.url, "token": self.database.token}, 200, 201)
        connection = {"name": "forum", "platform": "discourse", "url": self.forum.url, "api_key": discourse.KEY}
        self._secret = self.post("connections/", connection).answers[0]["webhook_secret"]
        rule = {"on": ["post.created"], "when": {"words": [BAD_WORD]}, "then": [{"do": "hide"}], "daily_cap": 10_000}
        (automation,) = self.post("automations/", {"name": "No gambling", **rule}).answers
        self.post(f"automations/{automation['id']}/activate/", {}, 200)
        self._author = self.forum.add_user("rider")
        self._topic = self.forum.add_topic(self._author, "Wheels")
        self.forum.add_post(self._author, self._topic, self.text())

    def act(self):
        """A post on the forum, a notice about it, and often a hide."""
        with self.forum.lock:
            post = self.forum.add_post(self._author, self._topic, self.text())
            self.posts.append(post)
            hooks, self.forum.hooks = self.forum.hooks, []
        for hook in hooks:
            while self.ask("POST", "/hooks/forum/", content=hook.body, headers=hook.headers(self._secret)) is None:
                if self.notebook.closed.wait(0.1):
                    return
        target, address = {"target_type": "post", "target_id": f"forum:{post['id']}"}, f"{self.new_id()}@mail.example"
        if self.post("notices/", members.NOTICE | target | {"email": address}).answers:
            self.notifiers.append(address)
        if len(self.notifiers) % 3 and self.post("actions/", target | {"action": "hide", "reason": "Adverts"}).answers:
            self.hidden.append(post["id"])

    def connection(self):
        stored = dict(self.site.query("SELECT id, body FROM content_post WHERE id LIKE 'forum:%'"))
        for post in self.posts:
            if stored.get(f"forum:{post['id']}") != post["raw"]:
                yield f"The forum's post {post['id']} is missing or changed"
            if (post["hidden"] or bool(post["deleted_at"])) != (post["id"] in self.hidden):
                yield f"The forum does not show post {post['id']} as it was decided"

    def statements(self):
        ((decisions,),) = self.site.query("SELECT count(*) FROM moderation_action")
        if len(self.database.statements) != decisions:
            yield f"The EU's database has {len(self.database.statements)} statements for {decisions} decisions"

    def mail(self):
        yield from (f"{address} was not told" for address in self.notifiers if not self.mailbox.to(address))

    def cosigned(self):
        if 422 in self.witness.statuses:
            yield "The witness was shown a log that does not follow from an earlier one"
        if self.witness.size < self.notebook.acknowledged_events:
            yield f"The witness has seen only {self.witness.size} events"

    def checks(self):
        return [self.connection, self.statements, self.mail, self.cosigned]
