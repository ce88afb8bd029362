"""Whatever the order of appends, forks, archiving, erasures and replays, the ledger agrees with a plain model."""

from typing import NamedTuple

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from ledger import entities, reading
from ledger.errors import Denied, VersionConflict
from ledger.log import relay
from ledger.operations.forks import services as forks
from ledger.recorder import record
from ledger.store import event_store, heads
from moderation.content.models import Post
from tests.support import facts
from tests.support.background import drift, verify
from tests.support.database import count_events, start_afresh, tamper
from tests.support.operations import archive_all, command, erase

AUTHORS = {"p1": "ann", "p2": "ann", "p3": "bob", "p4": "cy"}
posts, bodies = st.sampled_from(sorted(AUTHORS)), st.text('ab\N{SNOWMAN}\n"', min_size=1, max_size=5)


class Written(NamedTuple):
    post_id: str
    body: str
    event_id: str


class LedgerMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        start_afresh()
        self.branches = {"main": []}
        self.erased = set()
        self.requests = []
        self.made_forks = 0

    def chain(self, branch, post_id):
        return [written for written in self.branches[branch] if written.post_id == post_id]

    def shown(self, written):
        return None if AUTHORS[written.post_id] in self.erased else written.body

    @initialize(post_id=posts, body=bodies)
    def start(self, post_id, body):
        self.write("main", post_id, body)

    def write(self, branch, post_id, body):
        version = len(self.chain(branch, post_id))
        envelope = {"fork_id": branch, "expected_version": version, "idempotency_key": f"key-{len(self.requests)}"}
        event = (
            facts.edit(post_id, body, **envelope)
            if version
            else facts.post(post_id, body, AUTHORS[post_id], **envelope)
        )
        if AUTHORS[post_id] in self.erased:
            with pytest.raises(Denied):
                record(event)
            return
        (receipt,) = record(event)
        assert receipt.aggregate_version == version + 1
        self.branches[branch].append(Written(post_id, body, receipt.event_id))
        self.requests.append((event, receipt))

    @rule(data=st.data(), writes=st.lists(st.tuples(posts, bodies), min_size=1, max_size=4))
    def append(self, data, writes):
        for post_id, body in writes:
            self.write(data.draw(st.sampled_from(sorted(self.branches))), post_id, body)

    @rule(data=st.data())
    def repeat_a_request_then_send_it_with_a_stale_version(self, data):
        event, receipt = data.draw(
            st.sampled_from([sent for sent in self.requests if sent[0].fork_id in self.branches])
        )
        assert record(event) == [receipt]
        if AUTHORS[event.aggregate_id] not in self.erased:
            with pytest.raises(VersionConflict):
                record(facts.edit(event.aggregate_id, fork_id=event.fork_id, expected_version=event.expected_version))

    @precondition(lambda self: len(self.branches) < 3)
    @rule(data=st.data())
    def fork(self, data):
        shared = self.branches["main"][: data.draw(st.integers(1, len(self.branches["main"])))]
        relay.seal()
        self.made_forks += 1
        forks.create(
            name=(name := f"fork{self.made_forks}"), position=reading.stored_event(shared[-1].event_id).position
        )
        self.branches[name] = shared

    @precondition(lambda self: len(self.branches) > 2)
    @rule()
    def wipe(self):
        forks.wipe(name=(name := min(self.branches)))
        del self.branches[name]

    @rule()
    def archive(self):
        archive_all()
        own = {written for branch in self.branches.values() for written in branch} - set(self.branches["main"])
        assert count_events("post.%") == len(own)

    @rule(member=st.sampled_from(["ann", "bob"]))
    def erase(self, member):
        erase(member)
        self.erased.add(member)

    @rule()
    def lose_the_state_and_replay(self):
        tamper(f"DELETE FROM {Post._meta.db_table}")
        command("replay", "post")

    @invariant()
    def histories_and_states_agree(self):
        for branch in self.branches:
            for post_id in AUTHORS:
                chain, head = self.chain(branch, post_id), heads.of("post", post_id, branch)
                events = [event for page in event_store.history(head) for event in reading.opened(page)]
                assert [(event.stored.event_id, event.payload["body"]) for event in events] == [
                    (written.event_id, self.shown(written)) for written in chain
                ]
                if chain:
                    assert entities.snapshot(head).state["body"] == self.shown(chain[-1])
        latest = {written.post_id: self.shown(written) for written in self.branches["main"]}
        assert dict(Post.objects.values_list("id", "body")) == latest

    def teardown(self):
        relay.seal()
        assert verify()["ok"]
        assert drift() == []


def test_the_ledger_agrees_with_a_plain_model(monkeypatch):
    monkeypatch.setattr("ledger.operations.archive.services.SEGMENT_EVENTS", 5)
    monkeypatch.setattr("ledger.operations.archive.parquet.GROUP_EVENTS", 2)
    run_state_machine_as_test(
        LedgerMachine, settings=settings(max_examples=8, stateful_step_count=20, phases=[Phase.generate])
    )
