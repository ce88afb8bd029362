"""What owners and operators do now and then, through REST. Nothing that it starts goes on running."""

from contextlib import contextmanager

from django.db import transaction
from django_otp.oath import TOTP

from ledger import retention
from ledger.identity import totp
from ledger.keys.vault import Vault
from ledger.log import relay
from ledger.recorder import record
from privacy.services.policies import LONGEST_DAYS
from tests.benchmarks.scale import connections, subscriptions, transparency
from tests.benchmarks.scale.work import WHY, Work
from tests.support import facts, uploads, witnesses
from tests.support.accounts import staff_with


class RareWork(Work):
    def __init__(self, timer):
        super().__init__(timer)
        self.staff = staff_with("moderator")
        # Only this one is carried out, while the ledger is small.
        self.post("search/rebuilds/")
        self.background()

    def post(self, path, body=None, by=None):
        # Some of these wait for the relay, and none is running.
        relay.seal()
        return super().post(path, body, by)

    def one_of_everything(self):
        name = f"rare_{next(self.numbers)}"
        post_ids = [f"{name}-{n}" for n in range(2)]
        posts = [facts.post(each, "Ask @name-of-prolific", name, name) for each in post_ids]
        record(facts.member(name), facts.thread(name, author=name), *posts)
        self._serve_member(name, post_ids[0])
        self._reset_staff()
        self._try_policies()
        self._start_long_work()
        transparency.follow_up_refusals(self, post_ids)
        with connections.paused(self), self.with_rows():
            self.post("publication/", {"log": True})

    @contextmanager
    def with_rows(self):
        """For reading: the things that are listed only while they last."""
        with transparency.sending(self), witnesses.StandIn() as witness:
            # It comes added. It is never asked, since members' proofs would then wait for its rounds.
            self.delete(f"witnesses/{witness.id}/")
            self.post("witnesses/", {"url": witness.url, "key": witness.key})
            fork = self.post("forks/", {"name": f"rare_{next(self.numbers)}"})
            with subscriptions.paused(self):
                yield
            self.delete(f"forks/{fork['name']}/")
            self.delete(f"witnesses/{witness.id}/")

    def _serve_member(self, name, post_id):
        report = {"target_type": "post", "target_id": post_id, "reporter_id": f"{name}-r", "reason": "spam"}
        self.steps("reports", report, "escalate", ("resolve", {"resolution": "dismissed"}))
        file = uploads.send(self.ann, uploads.picture(seed=name), owner_user_id=name, post_id=post_id).json()["id"]
        export = self.post("privacy/exports/", {"user_id": name})
        self.background()
        self.get(f"privacy/exports/{export['id']}/download/")
        self.post(f"attachments/{file}/quarantine/", WHY)
        self.post(f"attachments/{file}/block-hash/")
        self.delete(f"attachments/{file}/")
        mention = self.ann.get("notifications/", user_id="prolific").json()["results"][0]
        self.get(f"notifications/{mention['id']}/")
        self.post(f"notifications/{mention['id']}/read/")
        self.background()

    def _reset_staff(self):
        key = totp.new_key(self.staff)
        totp.enable(self.staff, key=key, code=f"{TOTP(Vault().decrypt(key, 'totp_key')).token():06}")
        for step in ("reset-totp", "reset-password"):
            self.post(f"staff/{self.staff.id}/{step}/")

    def _try_policies(self):
        """Only one that nothing is old enough for is activated. Those that would erase the most stay drafts."""
        self.steps("privacy/policies", {"subject": "deleted_posts", "days": LONGEST_DAYS}, "activate", "stop")
        self.background()
        for subject in retention.policy_subjects:
            self.post("privacy/policies/", {"subject": subject, "days": 0})
            with self.noting(f"({subject})"):
                self.get(f"privacy/policies/{subject}/preview/")

    def _start_long_work(self):
        """Each would go through the whole ledger, so only its request is timed."""
        self.post("automations/starters/")
        automation = self.ann.get("automations/", status="live").json()["results"][0]
        for job in (
            self.post("archives/", {"before": "2999-01-01T00:00:00Z"}),
            self.post("backups/"),
            self.post("verifications/"),
            self.post(f"automations/{automation['id']}/rehearse/"),
            transparency.start_report(self),
        ):
            self.post(f"jobs/{job['id']}/cancel/")
        # A rebuild is not a job and cannot be cancelled, so its time lacks the commit.
        with transaction.atomic():
            super().post("search/rebuilds/")
            transaction.set_rollback(True)
