"""Generated work of staff and of a platform, all through REST."""

from contextlib import contextmanager
from itertools import count
from random import Random

from ledger.formats import limits
from ledger.jobs import runner
from ledger.recorder import record
from moderation.content.models import Post
from tests.benchmarks.shapes import TEXT
from tests.support import facts, members, uploads
from tests.support.delivery import deliver

# How many posts the long thread and the prolific member have, and edits and reports the contested post.
LARGE = 2000
WHY = {"reason": "It is an advert"}
SCAMS = members.NOTICE["category"]
RULE = {"on": ["post.created"], "when": {"words": ["casino"]}, "then": [{"do": "hide"}]}


class Work:
    def __init__(self, timer):
        self.timer, self.rng, self.numbers = timer, Random(0), count()
        # Two, because some steps need a second person.
        self.ann, self.ben = timer.api("owner"), timer.api("owner")

    def post(self, path, body=None, by=None):
        response = (by or self.ann).post(path, body or {})
        assert response.status_code < 300, (path, response.body)
        return response.json()

    def get(self, path):
        response = self.ann.get(path)
        assert response.status_code == 200, (path, response.body)

    def delete(self, path):
        response = self.ann.delete(path)
        assert response.status_code < 300, (path, response.body)

    @contextmanager
    def noting(self, note):
        """Ann's calls in the block are timed apart from others to the same path."""
        self.ann.client.note = note
        yield
        self.ann.client.note = ""

    def steps(self, collection, body, *steps):
        """Make something, and then take each step on it. A step is a name, or a name and a body."""
        made = self.post(f"{collection}/", body)
        for step in steps:
            name, given = (step, {}) if isinstance(step, str) else step
            self.post(f"{collection}/{made['id']}/{name}/", given, by=self.ben)
        return made

    def background(self):
        deliver()
        while job := runner.due().order_by("id").first():
            with self.timer.timing(f"job {job.kind}"):
                runner.run(job.id)
        deliver()

    def add_large_things(self):
        events = [facts.member("prolific"), facts.thread("long", author="prolific")]
        events += [facts.post(f"long-{n}", f"{TEXT} {n}", "prolific", "long") for n in range(LARGE)]
        events += [facts.edit("long-0", f"{TEXT} again {n}") for n in range(LARGE)]
        for page in limits.in_pages(events, most=limits.BATCH_EVENTS):
            record(*page)
        reports = [self.report("long-0", f"reporter-{n}") for n in range(LARGE // 4)]
        self.post("publication/", {"log": True, "notices": True})
        self.post("rules/", {"id": "no-spam", "title": "No spam", "text": "No adverts"})
        self.steps("automations", {"name": "No gambling", **RULE}, "activate")
        return reports[0]["case_id"]

    def report(self, post_id, reporter):
        return self.post(
            "reports/", {"target_type": "post", "target_id": post_id, "reporter_id": reporter, "reason": "spam"}
        )

    def decide_cases(self, number, among):
        """Of ten, six end in a hide, three are dismissed and one stays open."""
        for post_id in self.rng.sample(among, number):
            case_id, fate = self.report(post_id, f"reporter-{self.rng.randrange(number)}")["case_id"], self.rng.random()
            upheld = {"resolution": "upheld", "actions": ["hide"], "rule": "no-spam", **WHY}
            if fate < 0.9 and not Post.objects.get(id=post_id).deleted:
                self.post(f"cases/{case_id}/resolve/", upheld if fate < 0.6 else {"resolution": "dismissed"})

    def one_of_everything(self):
        name = f"new_{next(self.numbers)}"
        user, target = {"user_id": name}, {"target_type": "post", "target_id": name}
        sent = [facts.member(name, name), facts.thread(name, author=name), facts.item(name, author=name)]
        sent += [facts.post(name, f"{TEXT} @prolific", name, name), facts.post(f"{name}-b", "A casino", name, name)]
        for event in (*sent, facts.edit(name, TEXT), facts.order(name, actor_id=name)):
            self.post("events/", event)
        self.background()
        self._moderate(name, user, target)
        self._attach(name)
        self._operate(name)
        self._honour_privacy(name, user)

    def _moderate(self, name, user, target):
        self.post("scores/", {**target, "name": "toxicity", "value": 0.5})
        self.steps("trusted-flaggers", {"user_id": f"{name}-f", "name": "A hotline"}, "revoke")
        self.steps("muted-reporters", {"user_id": f"{name}-m", **WHY}, "unmute")
        handled = ("assign", "release", "escalate")
        report = self.steps("reports", {**target, "reporter_id": f"{name}-r", "reason": "spam"}, *handled[:2])
        self.post("notices/", members.NOTICE | target | {"email": f"{name}@mail.example"})
        order = {"authority": "A court", "country": "DE", "reference": name, "kind": "act", "category": SCAMS}
        self.steps("orders", order | target, ("amend", {"category": SCAMS}), "complete")
        for step in ("assign", "release", "notes", "escalate"):
            self.post(f"cases/{report['case_id']}/{step}/", {"text": TEXT} if step == "notes" else {})
        self.post(f"cases/{self.post('cases/next/')['id']}/release/")
        self.post(f"reports/{report['id']}/resolve/", {"resolution": "dismissed"})
        self.steps("actions", {**target, "action": "hide", **WHY}, ("reverse", WHY))
        hide = self.post("actions/", {**target, "action": "hide", **WHY})
        appeal = {"appellant_id": name, "decision_id": hide["id"], "statement": TEXT}
        self.steps("appeals", appeal, ("decide", {"outcome": "overturned", **WHY}))
        self.steps("suspensions", user | WHY, ("revoke", WHY))
        theirs = {"action": "hide", "target_type": "post", "author_user_id": name}
        self.post("bulk-actions/preview/", theirs)
        self.steps("bulk-actions", theirs | WHY, ("reverse", WHY))
        self.post("spam-removals/", user | WHY)
        past = {"external_id": name, "action": "warn", "target_type": "user", "target_id": name}
        self.post("external-decisions/", past | {"decided_at": "2020-01-01T00:00:00Z"})
        self.background()
        links = self.post("page-links/", {"decision_id": hide["id"]}), self.post("member-links/", user)
        for link in links:
            assert self.timer.client().get(link.get("url") or link["page_url"]).status_code == 200

    def _attach(self, name):
        picture = uploads.picture(seed=next(self.numbers))
        file = uploads.send(self.ann, picture, owner_user_id="prolific", post_id=name).json()["id"]
        self.background()
        for step in ("quarantine", "release", "rescan"):
            self.post(f"attachments/{file}/{step}/", {} if step == "rescan" else WHY)

    def _operate(self, name):
        self.steps(
            "automations", {"name": name, **RULE}, ("change", {"daily_cap": 9}), "watch", "activate", "undo", "retire"
        )
        self.steps("rules", {"id": name, "title": name, "text": TEXT}, "retire")
        self.post("rule-wordings/", {"rule": "no-spam", "language": "de", "title": name, "text": TEXT})
        self.steps("tokens", {"role": "platform", "name": name}, "revoke")
        permissions = {"permissions": ["content.view_post"]}
        self.steps("roles", {"name": name, **permissions}, ("change", permissions | {"description": name}), "retire")
        role = {"role": "auditor"}
        self.steps("staff", {"username": name}, ("grant-role", role), ("take-role", role), "deactivate", "reactivate")
        deliver()
        self.post("forks/", {"name": name})
        self.post("events/", facts.edit(name, fork_id=name))
        self.delete(f"forks/{name}/")
        self.post("replays/", {"aggregate_type": "post", "aggregate_id": name})

    def _honour_privacy(self, name, user):
        resource = {"resource_type": "user", "resource_id": name}
        self.post("privacy/exports/", user)
        self.steps("privacy/holds", resource | WHY, ("release", WHY))
        self.steps("privacy/deletions", resource, ("extend", WHY), ("reject", WHY))
        self.background()
        if next(self.numbers) % 2:
            self.steps("privacy/deletions", resource, "approve")
        self.background()
