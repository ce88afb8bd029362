"""`occurred_at` is stored as given, and rules go by the effective time."""

import tempfile
from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest
from django.utils import timezone

from ledger import reading
from ledger.identity.models import Member
from ledger.recorder import record
from moderation.content.models import Post, Thread
from tests.support.background import drift
from tests.support.facts import ago, edit, fact, member, post, thread
from tests.support.processes import run


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_each_part_of_a_state_follows_its_newest_event_in_whatever_order_they_come(order):
    start = ago(hours=9)
    record(member(occurred_at=start), thread(occurred_at=start), post(occurred_at=start))
    for step in order:
        then = {"occurred_at": start + timedelta(hours=step + 1)}
        deletion = "undeleted" if step == 1 else "deleted"
        record(edit(body=f"body {step}", **then), fact(f"post.{deletion}", "p1", **then))
        record(
            fact("thread.updated", "t1", {"title": f"title {step}"}, **then), fact(f"thread.{deletion}", "t1", **then)
        )
        if step < 2:
            record(fact("thread.moved", "t1", {"category_id": f"c{step}"}, **then))
        email = {"email": f"{step}@example.org"} if step < 2 else {}
        record(fact("user.updated", "u1", {"username": f"name {step}", **email}, **then))
    assert Post.objects.values_list("body", "deleted", "updated_at").get() == (
        "body 2",
        True,
        start + timedelta(hours=3),
    )
    assert Thread.objects.values_list("title", "category_id", "deleted").get() == ("title 2", "c1", True)
    assert Member.objects.values_list("username", "email").get() == ("name 2", "1@example.org")
    assert drift() == []


def test_date_in_the_future_is_stored_as_given_and_pins_nothing():
    far = datetime(2999, 1, 1, tzinfo=UTC)
    record(post(occurred_at=far))
    record(edit(body="From the future", occurred_at=far))
    record(edit(body="Today's"))
    assert Post.objects.get().body == "Today's"
    assert Post.objects.get().created_at <= Post.objects.get().updated_at <= timezone.now()
    assert [event.stored.occurred_at for event in reading.history("post", "p1")][:2] == [far, far]


def test_date_before_the_first_event_counts_as_that_events_and_ties_go_by_version():
    record(post(), edit(body="One", occurred_at="1971-01-01T00:00Z"), edit(body="Two", occurred_at="1970-01-01T00:00Z"))
    state = Post.objects.get()
    assert (state.body, state.updated_at) == ("Two", state.created_at)


def test_time_travel_counts_an_event_that_arrived_late(api):
    record(post(body="First", occurred_at=ago(hours=5)))
    record(edit(body="Third", occurred_at=ago(hours=1)), edit(body="Second", occurred_at=ago(hours=3)))
    reader = api("moderator")
    answers = [reader.get("entities/post/p1/", at=ago(hours=hours).isoformat()) for hours in (6, 4, 2, 0)]
    assert [answer.json().get("state", {}).get("body") for answer in answers] == [None, "First", "Second", "Third"]


def test_history_shows_the_text_of_an_edit_that_came_too_late(admin_as):
    record(post(occurred_at=ago(hours=5)), edit(body="Newer"), edit(body="A late threat", occurred_at=ago(hours=3)))
    page = admin_as("moderator").get("/admin/content/post/p1/history/").text
    assert "A late threat" in page
    assert page.count("arrived after a newer change") == 1


WRITE = """
from ledger.integrity import installation
from ledger.runtime import context
installation.prepare()
from django.core.management import call_command
from ledger.identity import events, services
from ledger.recorder import WorkflowEvent, record
from tests.support.database import sql
from tests.support.facts import ago, edit, post

record(post(occurred_at=ago(hours=5)), edit(body="Newer"), edit(body="Older", occurred_at=ago(hours=2)))
with context.acting(recorded_by="system:cli"):
    staff = services.create_staff(username="former", password="a generated password", roles=["owner"])
with context.acting(recorded_by=staff.id, actor_id=staff.id):
    services.create_token(name="kept", role="owner")
record(WorkflowEvent(staff.id, events.StaffDeactivated()))

for app in ("content", "jobs"):
    call_command("migrate", app, "0001", verbosity=0)
sql("UPDATE content_post SET body = 'Older'")
"""
READ = """
from ledger.identity.models import Token
from moderation.content.models import Post
print(Post.objects.get().body, Token.objects.get().revoked)
"""


def test_upgrade_brings_stored_state_into_line_and_revokes_former_staffs_tokens():
    with tempfile.TemporaryDirectory() as home:
        for command in (("shell", "--no-imports", "-c", WRITE), ("replay", "--check")):
            done = run(*command, MODLEDGER_HOME=home)
            assert done.returncode == 0, done.stderr
        assert run("shell", "--no-imports", "-c", READ, MODLEDGER_HOME=home).stdout == "Newer True\n"
