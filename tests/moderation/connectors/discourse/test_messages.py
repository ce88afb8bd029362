import re

import pytest

from ledger import member_export
from ledger.recorder import record
from moderation.content.models import Post
from moderation.models import Action
from tests.support import connecting
from tests.support.background import run_jobs
from tests.support.delivery import deliver, skip_the_wait
from tests.support.discourse import FORBIDDEN
from tests.support.members import profile, read


@pytest.fixture(autouse=True)
def _with_messages(without_messages):
    without_messages()


def link_in(text):
    return re.search(r"http://\S+/decision/\S+", text)[0]


def test_member_gets_the_link_on_the_forum_and_no_mail_and_its_echo_is_nothing(forum, desk, mailbox):
    record(profile("forum:2", email="bob@mail.example", language="de"))
    hide = desk.act("hide", "forum:2")
    forum.faults = [("POST", "/posts", (503, "Busy"))]
    deliver(failing=True)
    assert desk.read(f"statements/{hide['id']}/")["told"] == "queued"
    skip_the_wait()
    connecting.enforce()
    *_, message = forum.posts.values()
    assert "wurde für andere Mitglieder ausgeblendet" in read(link_in(message["raw"]))
    assert (desk.read(f"statements/{hide['id']}/")["told"], mailbox.received) == ("sent", [])
    forum.deliver()
    assert (Action.objects.count(), Post.objects.filter(body__contains="key=").count()) == (1, 0)


def test_mail_takes_over_where_the_forum_refuses_or_the_member_cannot_log_in(forum, desk, mailbox):
    record(profile("forum:2", email="bob@mail.example"))
    forum.faults = [("POST", "/posts", FORBIDDEN)]
    desk.act("hide", "forum:2")
    deliver()
    desk.suspend("forum:2")
    connecting.enforce()
    assert (len(mailbox.to("bob@mail.example")), len(forum.posts)) == (2, 2)


def test_summary_says_hidden_only_once_the_forum_has_done_it(forum, desk):
    hide = desk.act("hide", "forum:2")

    def summaries():
        (item,) = member_export.sections["decisions"].collect("forum:2")
        return {desk.read(f"statements/{hide['id']}/")["summary"], item.fields["summary"], item.heading}

    assert summaries() == {
        "It was decided to hide your content from other members. The platform has not confirmed the change."
    }
    connecting.enforce()
    assert summaries() == {"Your post was hidden from other members."}


@pytest.mark.parametrize("faults", [[], [("POST", "/posts", FORBIDDEN)]], ids=["enforced", "refused"])
def test_a_warned_member_gets_one_message(forum, desk, faults):
    before, forum.faults = len(forum.posts), list(faults)
    warning = desk.act("warn", "forum:2")
    deliver(failing=True)
    assert desk.read(f"statements/{warning['id']}/")["told"] == "queued"
    run_jobs()
    skip_the_wait()
    connecting.enforce()
    (message,) = list(forum.posts.values())[before:]
    assert "You received a warning" in message["raw"]
    assert "/decision/" in message["raw"]
    assert desk.read(f"statements/{warning['id']}/")["told"] == "sent"
