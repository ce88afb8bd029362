"""The Matrix connector, against a real Synapse. The tests share it, so each looks only at what it made."""

from contextlib import closing

import pytest

from ledger.identity.models import Member
from moderation.connectors import instructions, links
from moderation.connectors.interface import Instruction
from moderation.connectors.matrix import reader, translator
from moderation.connectors.models import Connection, Enforcement, Link
from moderation.connectors.records import FLAG, Ref
from moderation.content.models import Item, Thread
from moderation.models import Action, Case, Report, Suspension
from tests.support import connecting
from tests.support.background import wait_for
from tests.support.connected import Connected
from tests.support.database import count_events
from tests.support.members import read
from tests.support.moderating import done, made
from tests.support.privacy import erased
from tests.support.synapse import ADMIN, CLIENT

USERS = "/_synapse/admin/v2/users"


@pytest.fixture(scope="session")
def bot(synapse):
    return synapse.register("modledger", admin=True)


@pytest.fixture
def people(synapse):
    return synapse.register("ada"), synapse.register("bo")


@pytest.fixture
def connect(synapse, bot):
    return lambda **more: Connected("chat", **{"platform": "matrix", "url": synapse.url, "api_key": bot.token} | more)


@pytest.fixture
def open_room(bot):
    """Makes a room, and waits until Synapse lists it."""

    def create(creator, *members, **options):
        room = creator.create_room(members=members, **options)
        wait_for(lambda: bot.call("GET", f"{ADMIN}/rooms/{room}")["joined_members"] > len(members))
        return room

    return create


def messages(room):
    found = Item.objects.filter(parent_id=f"chat:{room}")
    return {one.id.removeprefix("chat:"): (one.fields.get("text"), one.deleted) for one in found}


def reports_there(bot, room):
    return bot.call("GET", f"{ADMIN}/event_reports", room_id=room)["event_reports"]


def notices(member, *other_rooms):
    rooms = set(member.call("GET", f"{CLIENT}/joined_rooms")["joined_rooms"]) - set(other_rooms)
    return [one["content"]["body"] for room in rooms for one in member.timeline(room) if "body" in one["content"]]


def test_check_wants_a_server_admin(connect, people):
    chat = connect()
    assert chat.problems() == []
    done(chat.owner.post("connections/chat/change/", {"api_key": people[0].token}))
    assert chat.problems() == ["The token's account is not a server admin."]
    people[0].call("POST", f"{CLIENT}/logout", {})
    assert chat.problems() == ["The platform refused the key. It is wrong, or was revoked."]


def test_reported_message_is_decided_in_the_admin_and_takes_effect_in_synapse(
    connect, people, open_room, bot, admin_as
):
    chat, (ada, bo) = connect(), people
    room = open_room(ada, bo)
    spam = bo.say(room, "Buy pills")
    edit = bo.edit(room, spam, "Buy <b>cheap</b> pills")
    ada.report(room, edit, "An advert")
    chat.poll()
    report = Report.objects.get(target_id=chat.id(spam))
    assert (report.reason, report.reporter_id) == ("An advert", chat.id(ada.id))
    assert messages(room) == {spam: ("Buy <b>cheap</b> pills", False)}

    moderator = admin_as("moderator")
    form = moderator.get(f"/admin/moderation/queue/{report.case_id}/").text
    assert ("redacts it, which cannot be undone" in form, "deletes its reports from Synapse" in form) == (True, True)
    chat.decide(moderator, spam, "hide", "suspend")
    assert sorted(chat.enforce()) == [("close_flag", "enforced"), ("hide", "enforced"), ("suspend", "enforced")]
    assert [ada.read(room, event)["content"] for event in (spam, edit)] == [{}, {}]
    assert bo.try_to_say(room, "More pills").json()["errcode"] == "M_USER_SUSPENDED"
    assert ["It is an advert" in notice for notice in notices(bo, room)] == [True]
    assert reports_there(bot, room) == []

    # What we did comes back, and is no new decision.
    chat.poll(2)
    assert Action.objects.filter(user_id=chat.id(bo.id)).count() == 1
    assert messages(room) == {spam: ("Buy <b>cheap</b> pills", False)}
    suspension = Suspension.objects.get(user_id=chat.id(bo.id))

    done(chat.ann.post(f"suspensions/{suspension.id}/revoke/", {"reason": "Enough"}))
    done(chat.reverse({"id": Action.objects.get(user_id=chat.id(bo.id)).id}))
    assert chat.enforce()[3:] == [("unsuspend", "enforced"), ("restore", "manual")]
    assert bo.try_to_say(room, "Sorry").status_code == 200
    chat.poll()
    assert messages(room)[spam] == ("Buy <b>cheap</b> pills", True)


def test_backfill_and_polling_bring_messages_edits_deletions_and_sanctions(
    connect, people, open_room, bot, synapse, monkeypatch
):
    for name, size in {"EVENTS_AT_ONCE": 5, "ROOMS_AT_ONCE": 2, "ROOMS_OVERLAP": 1, "REPORTS_AT_ONCE": 1}.items():
        monkeypatch.setattr(reader, name, size)
    (ada, bo), banned = people, synapse.register("banned")
    room, _, _ = open_room(ada, bo), open_room(ada), open_room(bo)
    kept, edited, withdrawn, removed = (bo.say(room, text) for text in ("Kept", "Draft", "Oops", "Rude"))
    bo.edit(room, edited, "Final")
    ada.edit(room, kept, "Forged")
    bo.redact(room, withdrawn)
    ada.call("POST", f"{CLIENT}/rooms/{room}/ban", {"user_id": banned.id, "reason": "Spam"})
    bot.call("PUT", f"{ADMIN}/suspend/{banned.id}", {"suspend": True})
    chat = connect()
    assert chat.backfill().status == "completed"
    history = {kept: ("Kept", False), edited: ("Final", False), withdrawn: (None, True), removed: ("Rude", False)}
    assert messages(room) == history
    assert Thread.objects.get(id=chat.id(room)).title == "Bicycles"
    assert Action.objects.get(user_id=chat.id(banned.id), action="warn").reason.endswith("Spam")
    assert Suspension.objects.filter(user_id=chat.id(banned.id)).count() == 1

    chat.poll(2)
    new = bo.say(room, "New")
    bo.edit(room, kept, "Kept well")
    ada.redact(room, removed, reason="Be kind")
    for event in (kept, new):
        ada.report(room, event, "Look")
    ada.call("POST", f"{CLIENT}/users/{bo.id}/report", {"reason": "His name"})
    chat.poll()
    assert messages(room) == history | {new: ("New", False), kept: ("Kept well", False), removed: ("Rude", True)}
    assert Action.objects.get(target_id=chat.id(removed), action="hide").reason == "Be kind"
    about_bo = Case.objects.filter(user_id=chat.id(bo.id), status="open").values_list("target_id", flat=True)
    assert set(about_bo.all()) == {chat.id(one) for one in (kept, new, bo.id)}

    settled = count_events()
    chat.poll(2)
    assert count_events() == settled
    for report in reports_there(bot, room):
        bot.call("DELETE", f"{ADMIN}/event_reports/{report['id']}")
    chat.poll()
    assert set(about_bo.all()) == {chat.id(bo.id)}
    assert chat.enforce() == []


def test_private_message_comes_in_only_when_reported_and_its_room_is_never_entered(connect, people, open_room, bot):
    chat, (ada, bo) = connect(), people
    private, opened = open_room(ada, bo, public=False), open_room(ada, public=False)
    bo.say(private, "Between us")
    threat = bo.say(private, "A threat")
    ada.report(private, threat, "Scary")
    chat.poll(2)
    ada.say(opened, "Before we opened")
    ada.call("PUT", f"{CLIENT}/rooms/{opened}/state/m.room.join_rules/", {"join_rule": "public"})
    welcome = ada.say(opened, "Welcome")
    wait_for(lambda: bot.call("GET", f"{ADMIN}/rooms/{opened}")["join_rules"] == "public")
    chat.poll()
    chat.backfill()
    assert (messages(private), messages(opened)) == ({threat: ("A threat", False)}, {welcome: ("Welcome", False)})
    assert Item.objects.get(id=chat.id(threat)).private

    chat.act("hide", chat.id(threat), "content.item")
    assert chat.enforce() == [("hide", "manual")]
    assert bot.id not in bot.call("GET", f"{ADMIN}/rooms/{private}/members")["members"]

    done(chat.owner.post("connections/chat/change/", {"private_messages": True}))
    later = bo.say(private, "Later")
    chat.poll()
    assert Item.objects.get(id=chat.id(later)).private


def test_room_is_locked_and_unlocked_and_a_retry_does_nothing_twice(connect, people, open_room):
    chat, (ada, bo) = connect(), people
    room = open_room(ada, bo)
    rude = bo.say(room, "Rude")
    chat.poll()
    lock = chat.act("lock", chat.id(room), "thread")
    chat.act("hide", chat.id(rude), "content.item")
    chat.act("warn", chat.id(bo.id), "user")
    assert chat.enforce() == [("lock", "enforced"), ("hide", "enforced"), ("warn", "enforced")]
    assert bo.try_to_say(room, "Hello?").status_code == 403

    before, connection = len(ada.timeline(room)), Connection.objects.get()
    platform = links.opened(links.find("chat")).platform()
    with closing(platform.http):
        answers = [
            platform.enforce(instructions.of(one, connection, again=True)) for one in Enforcement.objects.order_by("id")
        ]
    assert [answer is None for answer in answers] == [True, True, False]
    assert (len(ada.timeline(room)), len(notices(bo, room))) == (before, 1)

    chat.poll()
    assert Action.objects.filter(target_id=chat.id(room)).count() == 1
    done(chat.reverse(lock))
    assert chat.enforce()[-1] == ("unlock", "enforced")
    assert bo.try_to_say(room, "Hello").status_code == 200


def test_encrypted_message_and_purged_room_hold_up_nothing(connect, people, open_room, bot):
    chat, (ada, bo) = connect(), people
    encryption = {"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}
    secret, purged = open_room(ada, bo, initial_state=[encryption]), open_room(ada)
    sealed = bo.say(secret, "Not its text", event_type="m.room.encrypted")
    ada.report(secret, sealed, "Abuse")
    bot.call("DELETE", f"{ADMIN}/rooms/{purged}", {"purge": True})
    # It went after it was listed.
    rooms = {"rooms": [purged], "offset": 0, "since": None}
    Link.objects.update(cursor={"stage": 2, "rooms": rooms})
    chat.poll(2)
    item = Item.objects.get(id=Report.objects.get(reason="Abuse").target_id)
    assert (item.kind, item.fields, item.private) == ("encrypted message", {}, True)
    platform = links.opened(links.find("chat")).platform()
    with closing(platform.http):
        assert platform.backfill({"stage": 2, "rooms": rooms}).records == []

        # After a restart, Synapse may give a deleted report's number to another.
        (report,) = reports_there(bot, secret)
        platform.enforce(Instruction("1", "close_flag", Ref(FLAG, f"event-{report['id']}-{report['received_ts'] - 1}")))
    assert reports_there(bot, secret) == [report]


def test_account_locked_there_is_a_suspension_that_can_be_lifted_here(connect, people, bot):
    ada = people[0]
    bot.call("PUT", f"{USERS}/{ada.id}", {"locked": True})
    chat = connect()
    chat.poll()
    suspension = Suspension.objects.get(user_id=chat.id(ada.id))
    done(chat.ann.post(f"suspensions/{suspension.id}/revoke/", {"reason": "Enough"}))
    assert chat.enforce() == [("unsuspend", "enforced")]
    assert ada.attempt("GET", f"{CLIENT}/joined_rooms").status_code == 200


def test_each_suspension_sends_its_statement_and_their_end_leaves_a_lock_made_there(connect, people, bot):
    chat, ada, both = connect(), people[0], []
    for reason in ("Adverts", "More adverts"):
        both.append(chat.suspend(chat.id(ada.id), reason=reason))
        assert chat.enforce()[-1] == ("suspend", "enforced")
    assert ["More adverts" in notice for notice in notices(ada)] == [False, True]
    bot.call("PUT", f"{USERS}/{ada.id}", {"locked": True})
    for one in both:
        done(chat.ann.post(f"suspensions/{one['id']}/revoke/", {"reason": "Enough"}))
    assert chat.enforce()[-1] == ("unsuspend", "enforced")
    there = bot.call("GET", f"{USERS}/{ada.id}")
    assert (there["suspended"], there["locked"]) == (False, True)
    connecting.fetch_wanted("chat")
    assert Suspension.objects.get(revoked_at=None).external_id


@pytest.mark.parametrize("fault", ["demoted", "misrouted"])
def test_decision_waits_while_the_admin_api_is_out_of_reach(connect, people, synapse, fault):
    chat = connect(**({"api_key": people[0].token} if fault == "demoted" else {"url": f"{synapse.url}/wrong"}))
    chat.suspend(chat.id(people[1].id))
    assert chat.enforce() == [("suspend", "pending")]
    assert "refused the key" in Link.objects.get().trouble


def test_erased_member_is_anonymised_in_synapse(connect, people, bot):
    chat, ada = connect(), people[0]
    chat.poll()
    erased("user", chat.id(ada.id))
    made(chat.owner.post("anonymisations/", {"user_id": chat.id(ada.id)}), 202)
    assert chat.enforce() == [("anonymise", "enforced")]
    there = bot.call("GET", f"{USERS}/{ada.id}")
    assert (there["erased"], there["displayname"]) == (True, None)
    chat.poll()
    assert not Member.objects.filter(id=chat.id(ada.id)).exclude(username=None).exists()


def test_member_of_another_server_is_left_to_a_person(connect):
    chat = connect()
    chat.suspend(chat.id("@troll:elsewhere.test"))
    assert chat.enforce() == [("suspend", "manual")]
    assert Enforcement.objects.get().url == "https://matrix.to/#/%40troll%3Aelsewhere.test"


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        ({"body": 5, "formatted_body": [], "m.relates_to": "x"}, {"text": ""}),
        ({"body": "Hi", "m.relates_to": {"rel_type": "m.replace", "event_id": "$\0"}}, {"text": "Hi"}),
        ({"body": "Hello", "formatted_body": "<b>Hello</b>"}, {"text": "Hello"}),
        ({"body": "Hi", "formatted_body": '<a href="x.test">Hi</a>'}, {"text": "Hi", "formatted": "Hi (x.test)"}),
        ({"body": "cat.png", "url": "mxc://a.test/1"}, {"text": "cat.png", "file": "mxc://a.test/1"}),
    ],
)
def test_event_of_any_shape_from_another_server_is_read(content, fields):
    event = {"type": "m.room.message", "event_id": "$e", "room_id": "!r", "sender": "@a:b", "origin_server_ts": 2**53}
    (item,) = translator.of_event(event | {"content": content}, private=False, own_id="@bot:c")
    assert (item.fields, translator.edited_id({"content": content})) == (fields, "")


def test_member_gets_the_link_to_a_decision_as_a_server_notice(connect, people, open_room, without_messages):
    without_messages()
    chat, (ada, bo) = connect(), people
    room = open_room(ada, bo)
    rude = bo.say(room, "Rude")
    chat.poll()
    chat.act("hide", chat.id(rude), "content.item")
    chat.enforce()
    (notice,) = wait_for(lambda: notices(bo, room))
    assert "Your message was hidden" in read(next(word for word in notice.split() if "/decision/" in word))
