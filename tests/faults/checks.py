"""Afterwards: what the ledger holds, against what the clients were told. Each check yields what is wrong."""

import json
from base64 import b64decode
from collections import Counter, defaultdict
from contextlib import suppress
from functools import reduce
from hashlib import sha256

from ledger.formats.ids import stream_of
from ledger.formats.signed_notes import Verifier, is_signed_by
from tests.faults.clients import BAD_WORD
from tests.faults.notebook import as_list
from tests.support.processes import run
from tests.support.streams import data_in

WEBHOOK_TYPES = ["order.*", "till.*", "post.*"]
SENT_FIELDS = ("event_type", "aggregate_type", "aggregate_id", "actor_id", "subject_id")
RECEIPT_FIELDS = ("event_id", "aggregate_version", "audit_hash")


class Checks:
    def __init__(self, site, notebook, client, receiver, outsiders):
        self.outsiders = outsiders
        self.site, self.notebook, self.client, self.receiver = site, notebook, client, receiver
        self.feed = []
        while page := client.get("events/", after=self.feed[-1]["position"] if self.feed else -1, limit=1000).json()[
            "results"
        ]:
            self.feed += page
        self.by_mark = defaultdict(list)
        for event in self.feed:
            self.by_mark[event["causation_id"]].append(event)
        self.leavers = {write.body["resource_id"] for write in notebook.acknowledged("privacy/deletions/")}
        self.posts = [event for event in self.feed if event["event_type"] in ("post.created", "post.updated")]
        self.reports = Counter(event["actor_id"] for event in self.feed if event["aggregate_type"] == "report")

    def run(self):
        checks = [self.acknowledged, self.once, self.refused, self.positions, self.checkpoints, self.webhook]
        checks += [self.stream, *self.outsiders.checks(), self.automations]
        for check in (*checks, self.subscribers, self.jobs, self.erasure, self.verify, self.replay):
            for problem in check():
                self.notebook.problems.add(check.__name__, problem)

    def acknowledged(self):
        for write in self.notebook.acknowledged("events/"):
            for sent, receipt in zip(write.events, as_list(write.answers[0]), strict=True):
                wanted = {name: sent.get(name) for name in SENT_FIELDS} | {
                    name: receipt[name] for name in RECEIPT_FIELDS
                }
                if sent.get("actor_id") not in self.leavers:
                    wanted["payload"] = sent["payload"]
                if "expected_version" in sent and receipt["aggregate_version"] != sent["expected_version"] + 1:
                    yield f"{receipt['event_id']} did not follow the version that it expected"
                if not any(wanted.items() <= stored.items() for stored in self.by_mark[sent["causation_id"]]):
                    yield f"{receipt['event_id']} is missing or changed"
        for write in self.notebook.acknowledged("reports/"):
            if not self.reports[write.body["reporter_id"]]:
                yield f"The report {write.key} is missing"

    def once(self):
        for write in self.notebook.writes:
            if any(len(self.by_mark[sent["causation_id"]]) > 1 for sent in write.events):
                yield f"{write.key} is there more than once"
            if write.events and len({as_list(answer)[0]["signature"] for answer in write.answers}) > 1:
                yield f"{write.key} got two different receipts"
            if write.path == "reports/" and self.reports[write.body["reporter_id"]] > 1:
                yield f"The report {write.key} was filed more than once"

    def refused(self):
        for write in self.notebook.writes:
            if write.refused and any(self.by_mark[sent["causation_id"]] for sent in write.events):
                yield f"{write.key} was refused, but is there"

    def positions(self):
        if [event["position"] for event in self.feed] != list(range(len(self.feed))):
            yield "The feed's positions are not 0, 1, 2 and so on"
        stored = self.site.query(
            "SELECT event_id::text FROM ledger_events EXCEPT SELECT event_id::text FROM ledger_outbox"
        )
        times_in_feed = Counter(event["event_id"] for event in self.feed)
        yield from (f"{name} has {times_in_feed[name]} positions" for (name,) in stored if times_in_feed[name] != 1)
        yield from _out_of_order(self.feed)

    def checkpoints(self):
        """Those in the database, those copied outside it, and those that a witness saw during the run."""
        notes = self.notebook.checkpoints | {note for (note,) in self.site.query("SELECT note FROM ledger_checkpoints")}
        for history in self.site.home.glob("checkpoints/*/history.jsonl"):
            for line in history.read_bytes().splitlines():
                # A kill may cut a line short.
                with suppress(ValueError):
                    notes.add(json.loads(line))
        self.checkpoints_seen = len(notes)
        claims = [(int(note.split("\n")[1]), b64decode(note.split("\n")[2]), note) for note in notes]
        roots = _roots([bytes.fromhex(event["audit_hash"]) for event in self.feed], {size for size, _, _ in claims})
        key = Verifier.parse(self.client.get("log/key/").text.strip())
        for size, root, note in claims:
            if roots.get(size) != root or not is_signed_by(note, [key]):
                yield f"The checkpoint of size {size} is not the signed root of the log's first {size} events"

    def webhook(self):
        self.webhook_repeats = len(self.receiver.accepted) - len({each["event_id"] for each in self.receiver.accepted})
        return self._arrivals(self.receiver.accepted)

    def stream(self):
        stored = data_in(self.site.jetstream)
        self.stream_messages = len(stored)
        return self._arrivals(stored)

    def _arrivals(self, arrived):
        families = tuple(pattern.rstrip("*") for pattern in WEBHOOK_TYPES)
        wanted = {event["event_id"] for event in self.feed if event["event_type"].startswith(families)}
        firsts = {}
        for event in arrived:
            firsts.setdefault(event["event_id"], event)
        yield from (f"{name} never arrived" for name in wanted - firsts.keys())
        yield from (f"{name} arrived, and is not in the log" for name in firsts.keys() - wanted)
        yield from _out_of_order(firsts.values())

    def subscribers(self):
        words = "SELECT stream, tsvector_to_array(words) FROM search_document WHERE aggregate_type = 'post'"
        indexed = dict(self.site.query(words))
        for post_id, body in {event["aggregate_id"]: event["payload"]["body"] for event in self.posts}.items():
            if body and body.split()[0] not in indexed.get(stream_of("post", post_id), ()):
                yield f"Search lacks the last text of {post_id}"
        for event in self.posts:
            mentioned = (event["payload"]["body"] or "").split("@")[1:]
            notified = [each for each in self.by_mark[event["event_id"]] if "notification" in each["aggregate_type"]]
            if [each["payload"]["recipient_id"] for each in notified] != mentioned:
                yield f"{event['event_id']} did not notify exactly {mentioned}"

    def automations(self):
        created = [event for event in self.posts if event["event_type"] == "post.created"]
        edited = {event["aggregate_id"] for event in self.posts if event["event_type"] == "post.updated"}
        for event in created:
            hides = [each for each in self.by_mark[event["event_id"]] if each["event_type"] == "post.hidden"]
            matches = BAD_WORD in (event["payload"]["body"] or "")
            # One that was edited before its turn may rightly be left alone.
            if len(hides) > matches or (matches and not hides and event["aggregate_id"] not in edited):
                yield f"The post {event['aggregate_id']} was hidden {len(hides)} times"

    def jobs(self):
        jobs = self.site.query("SELECT id::text, kind, status, error, result, context FROM ledger_jobs")
        self.jobs_run = len(jobs)
        for job_id, kind, status, error, result, _ in jobs:
            if status != "completed" or result.get("drifted") or not result.get("ok", True):
                yield f"The {kind} job {job_id} is {status}: {error or str(result)[:200]}"
        for kind, path in (("replay", "replays/"), ("verify", "verifications/")):
            asked = {write.answers[0]["id"] for write in self.notebook.acknowledged(path)}
            ran = {job[0] for job in jobs if job[1] == kind and job[5].get("recorded_by", "").startswith("token:")}
            yield from (f"The {kind} job {job_id} was lost, or started twice" for job_id in asked ^ ran)
        for path in ("privacy/deletions/", "privacy/exports/"):
            for write in self.notebook.acknowledged(path):
                if (status := self.client.get(f"{path}{write.answers[0]['id']}/").json()["status"]) != "completed":
                    yield f"{path}{write.answers[0]['id']} is {status}"

    def erasure(self):
        for event in self.posts:
            if event["actor_id"] in self.leavers:
                state = self.client.get(f"entities/post/{event['aggregate_id']}/").json()["state"]
                if event["payload"]["body"] or event["metadata"] or state["body"]:
                    yield f"The post {event['aggregate_id']} can still be read"

    def verify(self):
        return self._command("verify")

    def replay(self):
        return self._command("replay", "--check")

    def _command(self, *arguments):
        if (done := run(*arguments, **self.site.direct)).returncode:
            yield done.stderr.strip()


def _out_of_order(events):
    versions = Counter()
    for event in events:
        aggregate = event["aggregate_type"], event["aggregate_id"]
        if event["aggregate_version"] != versions[aggregate] + 1:
            yield f"Version {event['aggregate_version']} of {aggregate} came after version {versions[aggregate]}"
        versions[aggregate] = event["aggregate_version"]


def _roots(leaves, sizes):
    """The RFC 6962 root at each size, worked out without the product's tree."""
    roots, peaks = {0: sha256().digest()}, []
    for size, leaf in enumerate(leaves, 1):
        peaks.append(sha256(b"\0" + leaf).digest())
        while len(peaks) > size.bit_count():
            peaks[-2:] = [_parent(peaks[-1], peaks[-2])]
        if size in sizes:
            roots[size] = reduce(_parent, reversed(peaks))
    return roots


def _parent(right, left):
    return sha256(b"\1" + left + right).digest()
