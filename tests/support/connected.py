"""The platform, an owner and two moderators around one connection."""

from django.test import Client

from ledger.jobs.models import Job
from moderation.connectors import polling
from moderation.connectors.models import Enforcement, Link
from moderation.models import Case
from tests.support import connecting
from tests.support.accounts import Api
from tests.support.background import run_jobs
from tests.support.delivery import deliver
from tests.support.moderating import Desk, done, made


class Connected(Desk):
    """Its methods take the platform's own ids."""

    def __init__(self, name, **settings):
        super().__init__()
        self.name, self.owner = name, Api("owner")
        deliver()
        self.secret = made(self.owner.post("connections/", {"name": name} | settings))["webhook_secret"]

    def id(self, their_id):
        return f"{self.name}:{their_id}"

    def problems(self):
        return done(self.owner.post(f"connections/{self.name}/check/"))["problems"]

    def backfill(self):
        job = made(self.owner.post(f"connections/{self.name}/backfill/"), 202)
        run_jobs()
        return Job.objects.get(id=job["id"])

    def poll(self, passes=1):
        for _ in range(passes):
            connecting.poll(self.name)
            # A slow machine may need more than one turn.
            while polling.due().exists():
                polling.take_turn(self.name)
            assert Link.objects.values_list("trouble", "last_skip").get() == ("", "")

    def hook(self, body, headers):
        return Client().post(f"/hooks/{self.name}/", body, "application/json", headers=headers)

    def enforce(self):
        """Send what was decided, and whatever waits for another try. Gives every enforcement so far, in short."""
        connecting.enforce()
        return [(one.kind, one.status) for one in Enforcement.objects.order_by("created_at", "id")]

    def decide(self, moderator, target, *choice, reason="It is an advert"):
        """Decide the open case about a target, on its page in the admin."""
        page = f"/admin/moderation/queue/{Case.objects.get(target_id=self.id(target), status='open').id}/"
        seen = moderator.get(page).context
        sent = {"choice": choice, "reason": reason, "rule": "general", "length": "7"}
        sent |= {"expected_version": seen["case"].version, "expected_target_version": seen["content"]["target"].version}
        assert moderator.post(f"{page}decide/", sent).status_code == 302
