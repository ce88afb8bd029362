"""Concurrent clients. Each notes a write as acknowledged, refused or unknown, and retries the unknown with its key."""

from datetime import UTC, datetime, timedelta
from itertools import count
from random import Random
from time import monotonic

import httpx

from tests.faults.notebook import Write, as_list

HANG_SECONDS = 30
# Faults overlap: the database may be recovering while both web processes start.
OUTAGE_SECONDS = 60
ARCHIVE_EVERY = 10_000
MEMBERS = [f"member{number}" for number in range(40)]
THREADS = [f"thread{number}" for number in range(40)]
# An automation hides the posts that have it.
BAD_WORD = "casino"
TILLS = [f"till{number}" for number in range(4)]


class Client:
    def __init__(self, site, notebook, name, seed):
        self.site, self.notebook, self.name = site, notebook, name
        self.random = Random(f"{seed} {name}")
        # Retries draw from another sequence, so that the seed alone decides what is written.
        self._luck = Random(seed)
        self._numbers = count()
        headers = {"Authorization": f"Bearer {site.token}"}
        self.http = httpx.Client(headers=headers, trust_env=False, timeout=HANG_SECONDS, verify=False)

    def new_id(self):
        return f"{self.name}x{next(self._numbers)}"

    def event(self, event_type, aggregate_id, payload, **more):
        """Its `causation_id` is unique, so that it can be counted whatever becomes of its key."""
        names = {"event_type": event_type, "aggregate_type": event_type.split(".")[0], "aggregate_id": aggregate_id}
        return names | {"payload": payload, "causation_id": self.new_id(), **more}

    def new_post(self, author, greeting="", **more):
        thread = self.random.choice(THREADS)
        payload = {"thread_id": thread, "author_user_id": author, "body": self.text() + greeting}
        return self.event("post.created", self.new_id(), payload, actor_id=author, **more)

    def text(self):
        """Its first word is in no other text."""
        return f"{self.new_id()} wrote about spokes and {self.random.choice(['chains', 'bells', 'saddles'])}"

    def post(self, path, body, *allowed):
        write = Write(self.new_id(), path, body, allowed or (201,))
        self.notebook.writes.append(write)
        self.send(write)
        return write

    def send(self, write):
        while not self.notebook.closed.is_set():
            answer = self.ask("POST", write.path, json=write.body, headers={"Idempotency-Key": write.key})
            if answer is not None:
                return self._note(write, answer)
            write.unknown_attempts += 1
            self.notebook.closed.wait(0.1)

    def get(self, path, **params):
        started = monotonic()
        while monotonic() < started + OUTAGE_SECONDS:
            if (answer := self.ask("GET", path, params=params)) is not None:
                self.notebook.longest_outage = max(self.notebook.longest_outage, monotonic() - started)
                return answer.raise_for_status()
            self.notebook.closed.wait(0.1)
        raise TimeoutError(f"GET {path} got no answer in {OUTAGE_SECONDS} s.")

    def ask(self, method, path, **request):
        """One attempt, at either web process. None if its outcome is unknown."""
        url = httpx.URL(f"{self._luck.choice(self.site.urls)}/api/v1/").join(path)
        started = monotonic()
        try:
            answer = self.http.request(method, url, **request)
        except httpx.TimeoutException:
            return self.notebook.problems.add("answers", f"{method} {url} hung")
        except httpx.TransportError:
            return None
        self.notebook.slowest_answer = max(self.notebook.slowest_answer, monotonic() - started)
        if answer.status_code in (429, 503) and ("Retry-After" in answer.headers or "healthz" in path):
            return None
        if answer.is_server_error:
            return self.notebook.problems.add("answers", f"{method} {url}: {answer.status_code} {answer.text[:200]}")
        return answer

    def _note(self, write, answer):
        is_repeat = answer.status_code == 200 and (write.unknown_attempts or write.answers) and min(write.allowed) < 300
        if answer.status_code not in write.allowed and not is_repeat:
            self.notebook.problems.add("answers", f"{write.key}: {answer.status_code} {answer.text[:200]}")
        if not answer.is_success:
            write.refused = True
            return
        if not write.answers:
            self.notebook.acknowledged_events += len(write.events)
            write.had_committed = answer.status_code == 200 and 200 not in write.allowed
        write.answers.append(answer.json())


class Forum(Client):
    """The platform's back end. It knows the versions of its own posts and orders, and shares the tills."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._posts, self._orders = [], []
        self._moderated = set()
        self._versions = dict.fromkeys(TILLS, 0)

    def found_community(self):
        members = [self.event("user.registered", name, {"username": name}) for name in MEMBERS]
        threads = [
            self.event("thread.created", name, {"author_user_id": author, "category_id": "c", "title": "Wheels"})
            for name, author in zip(THREADS, MEMBERS, strict=True)
        ]
        self.append(members + threads)

    def act(self):
        weights = {self.single: 50, self.batch: 20, self.race: 10, self.refusal: 10, self.repeat: 6, self.report: 4}
        self.random.choices(list(weights), list(weights.values()))[0]()

    def append(self, body, *allowed):
        write = self.post("events/", body, *allowed)
        for event, receipt in zip(write.events, as_list(write.answers[0]), strict=True) if write.answers else ():
            self._versions[event["aggregate_id"]] = receipt["aggregate_version"]
            # The automation will give it a version that this client does not see.
            if BAD_WORD in event["payload"].get("body", ""):
                self._moderated.add(event["aggregate_id"])
            if known := {"post.created": [self._posts], "order.placed": [self._orders]}.get(event["event_type"]):
                known[0].append(event["aggregate_id"])
        return write

    def single(self):
        return self.append(self._any_event(expecting=self.random.random() < 0.5))

    def batch(self):
        return self.append([self._any_event() for _ in range(self.random.randint(2, 80))])

    def race(self):
        till = self.random.choice(TILLS)
        seen = self.ask("GET", f"entities/till/{till}/")
        version = seen.json()["version"] if seen is not None and seen.is_success else self._versions[till]
        self.append(self.event("till.counted", till, {}, expected_version=version), 201, 409)

    def refusal(self):
        """A bad event, behind up to five good ones that must go down with it."""
        bad, status = self.random.choice(
            [
                (self.event("order.paid", self.new_id(), {}, expected_version=7), 409),
                (self.event("post.updated", self.new_id(), {"body": self.text()}), 409),
                (self.event("post.created", self.new_id(), {"body": 7}), 400),
                (self.event("post.hidden", self.new_id(), {}), 403),
            ]
        )
        self.append([*(self._any_event() for _ in range(self.random.randint(0, 5))), bad], status)

    def repeat(self):
        """As if the answer had been lost on its way."""
        write = self.append(self.event("order.placed", self.new_id(), {"cents": 1}))
        self.send(write)

    def report(self):
        if self.random.random() < 0.3:
            listing = {"kind": "listing", "author_user_id": MEMBERS[0], "fields": {"title": self.text()}}
            target = {"target_type": "content.item", "target_id": self.new_id(), "content": listing}
            self.post("reports/", target | {"reporter_id": self.new_id(), "reason": "scam"})
        elif self._posts:
            target = {"target_type": "post", "target_id": self.random.choice(self._posts[:20])}
            self.post("reports/", target | {"reporter_id": self.new_id(), "reason": "spam", "details": self.text()})

    def _any_event(self, expecting=False):
        member, mentioned = self.random.sample(MEMBERS, 2)
        kind = self.random.choices(["post", "edit", "order", "payment", "till"], [15, 15, 25, 40, 5])[0]
        amount = {"cents": self.random.randrange(10**20), "note": "é\0\N{BICYCLE}"}
        if kind == "till":
            return self.event("till.rang", self.random.choice(TILLS), amount)
        if kind == "edit" and self._posts:
            event = self.event("post.updated", self.random.choice(self._posts), {"body": self.text()}, actor_id=member)
        elif kind == "payment" and self._orders:
            event = self.event("order.paid", self.random.choice(self._orders), amount)
        elif kind == "post":
            event = self.new_post(member, self.random.choices([f" @{mentioned}", f" {BAD_WORD}", ""], [10, 3, 87])[0])
        else:
            whose = {"subject_id": member} if self.random.random() < 0.2 else {}
            event = self.event("order.placed", self.new_id(), amount, **whose)
        expecting &= event["aggregate_id"] not in self._moderated
        return event | ({"expected_version": self._versions.get(event["aggregate_id"], 0)} if expecting else {})


class Operator(Client):
    """Starts each kind of job in turn."""

    _archived = 0

    def chores(self):
        return [self.erase, self.replay, self.export, self.verify, self.rehearse, self.archive]

    def erase(self):
        """A member who goes on posting while they are erased."""
        member = f"leaver{self.new_id()}"
        self.post("events/", [self.new_post(member, metadata={"ip": "192.0.2.1"}) for _ in range(5)])
        for request in self.post("privacy/deletions/", {"resource_type": "user", "resource_id": member}).answers:
            self.post(f"privacy/deletions/{request['id']}/approve/", {}, 200)
        for _ in range(5):
            self.post("events/", self.new_post(member), 201, 403)

    def replay(self):
        scope = self.random.choice(["post", "thread", "report"])
        self.post("replays/", {"aggregate_type": scope, "check": self.random.random() < 0.5}, 202)

    def export(self):
        self.post("privacy/exports/", {"user_id": self.random.choice(MEMBERS)}, 201, 202, 200)

    def verify(self):
        self.post("verifications/", {}, 202)

    def rehearse(self):
        (automation,) = self.get("automations/").json()["results"]
        self.post(f"automations/{automation['id']}/rehearse/", {}, 202)

    def archive(self):
        """Now and then, all but the latest events. Their partition is then compacted under the writers."""
        if self.notebook.acknowledged_events > self._archived + ARCHIVE_EVERY:
            self._archived = self.notebook.acknowledged_events
            self.post("archives/", {"before": (datetime.now(UTC) - timedelta(seconds=5)).isoformat()}, 202, 409)
