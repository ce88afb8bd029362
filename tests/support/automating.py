"""Writing and running automations over REST."""

from ledger.recorder import record
from moderation.automation.models import Match
from tests.support.background import run_jobs
from tests.support.delivery import deliver
from tests.support.moderating import Desk, done, made

HIDE = [{"do": "hide"}]
CASINO = {"words": ["casino"]}


class Automating(Desk):
    def try_draft(self, when=CASINO, then=HIDE, on=("post.created", "post.updated"), **more):
        return self.ann.post("automations/", {"name": "No gambling", "on": list(on), "when": when, "then": then} | more)

    def draft(self, *arguments, **more):
        return made(self.try_draft(*arguments, **more))

    def do(self, automation, act, **body):
        return done(self.ann.post(f"automations/{automation['id']}/{act}/", body))

    def live(self, *arguments, **more):
        return self.do(self.draft(*arguments, **more), "activate")

    def watching(self, *arguments, **more):
        return self.do(self.draft(*arguments, **more), "watch")

    def now(self, automation):
        return self.read(f"automations/{automation['id']}/")

    def rehearsal(self, automation, **body):
        job = made(self.ann.post(f"automations/{automation['id']}/rehearse/", body), 202)
        run_jobs()
        job = self.read(f"jobs/{job['id']}/")
        assert job["status"] == "completed", job["error"]
        return job

    def rehearse(self, automation, **body):
        return self.rehearsal(automation, **body)["result"]

    def score(self, value, target="p1", name="toxicity", **more):
        score = {"target_type": "post", "target_id": target, "name": name, "value": value}
        return self.platform.post("scores/", score | more)


def judged(*events):
    record(*events)
    deliver()


def outcomes():
    return list(Match.objects.order_by("position", "id").values_list("target_id", "outcome"))


def matched():
    return [target_id for target_id, _ in outcomes()]
