"""The Mastodon connector, against a stand-in."""

import random
from datetime import timedelta

import pytest
from django.test import Client

from ledger.identity.models import Member
from ledger.jobs.models import Job
from moderation.connectors.models import Enforcement, Link, Wanted
from moderation.content.models import Item
from moderation.models import Action, Case, Report, Suspension
from tests.ledger.operations.backup.disasters import lose_database, restore
from tests.support import connecting
from tests.support.background import drift, run_jobs
from tests.support.connected import Connected
from tests.support.database import count_events
from tests.support.facts import ago
from tests.support.mastodon import Mastodon
from tests.support.mastodon_site import EVERYONE, signature
from tests.support.moderating import done, made
from tests.support.operations import command
from tests.support.privacy import erased


@pytest.fixture
def site():
    with Mastodon() as running:
        running.ada, running.bo, running.mod = (running.sign_up(name, note="Cyclist") for name in ("ada", "bo", "mod"))
        yield running


@pytest.fixture
def social(site):
    return Connected("social", platform="mastodon", url=site.url, api_key=site.token)


def send(social, webhooks):
    for body in webhooks:
        done(social.hook(body, signature(social.secret, body)))


def catch_up(site, social):
    send(social, site.take_webhooks())
    social.poll()


def statuses():
    return {one.id.removeprefix("social:"): (one.fields["text"], one.deleted) for one in Item.objects.all()}


def test_check_names_what_the_token_lacks(site, social):
    assert social.problems() == []
    site.permissions = EVERYONE
    assert [problem.split("may ")[1] for problem in social.problems()] == ["Manage Reports.", "Manage Users."]
    site.scopes = ["read", "admin:read", "admin:write:accounts"]
    assert social.problems() == ["The token lacks the scope admin:write:reports."]
    site.token = "another"
    assert social.problems() == ["The platform refused the key. It is wrong, or was revoked."]


def test_webhook_counts_only_with_the_signature_of_its_own_bytes(site, social):
    body = site.webhooks[-1]
    assert social.hook(body + b" ", signature(social.secret, body)).status_code == 401
    assert social.hook(body, {}).status_code == 401
    assert not Member.objects.exists()
    send(social, [body])
    assert Member.objects.values_list("username", "bio", "email").get() == ("mod", "Cyclist", "mod@example.org")


def test_backfill_pages_through_history_and_waits_for_the_rate_limit(site, social):
    posted = {site.post(site.ada, f"Ride {n}", at=ago(days=400 - n)): (f"Ride {n}", False) for n in range(8)}
    site.post(site.bo, "", reblog={"id": next(iter(posted))})
    site.post(site.bo, "Between us", "direct")
    site.act(site.bo, "disable", by=site.mod)
    site.report(site.bo, site.ada, next(iter(posted)), comment="Too fast", rules=["Be kind"])
    site.largest_page, site.limits["paging"] = 3, 1

    site.used["paging"] = 1
    job = social.backfill()
    assert job.is_open
    assert job.due_at > ago(minutes=-4)

    site.used.clear()
    site.limits["paging"], site.window = 1000, timedelta(0)
    Job.objects.update(due_at=None)
    run_jobs()
    assert Job.objects.get(id=job.id).status == "completed"
    assert statuses() == posted
    assert Member.objects.count() == 4
    assert Report.objects.values_list("reason", "details").get() == ("Be kind", "Too fast")
    assert Suspension.objects.get().user_id == social.id(site.bo)
    assert social.enforce() == []


def test_backfill_leaves_some_of_the_rate_limit_to_decisions(site, social):
    for number in range(20):
        site.post(site.ada, f"Ride {number}")
    site.largest_page, site.limits["all"] = 1, 12
    assert social.backfill().is_open
    social.suspend(social.id(site.mod))
    assert social.enforce() == [("suspend", "enforced")]
    assert site.used["all"] <= 12


def test_state_ends_right_with_a_third_of_the_webhooks_lost_and_the_rest_shuffled_and_doubled(site, social):
    chance, expected = random.Random(15), {}
    for number in range(24):
        author = chance.choice([site.ada, site.bo])
        status = site.post(author, text := f"Ride {number}", chance.choice(["public", "unlisted"]))
        for revision in range(chance.randrange(3)):
            site.edit(status, text := f"Ride {number}, take {revision}")
        expected[status] = text
    reported = list(expected)[:6]
    reports = [site.report(site.mod, site.statuses[one]["account"], one) for one in reported]
    for report in reports[:3]:
        site.resolve(report, by=site.mod)
    deleted = list(expected)[-4:]
    for status in deleted:
        site.delete(status)
    for name in ("Ada L.", "Ada Lovelace"):
        site.update_profile(site.ada, display_name=name)
    spammer, pardoned = site.sign_up("spammer"), site.sign_up("pardoned")
    for account in (spammer, pardoned):
        site.act(account, "suspend", by=site.mod)
    site.undo(pardoned, "unsuspend")

    webhooks = site.take_webhooks()
    arriving = 2 * chance.sample(webhooks, len(webhooks) * 2 // 3)
    chance.shuffle(arriving)
    send(social, arriving[::2])
    social.poll()
    send(social, arriving[1::2])
    social.poll(2)

    found = statuses()
    assert {id: text for id, (text, gone) in found.items() if not gone} == {
        id: text for id, text in expected.items() if id not in deleted
    }
    assert {id for id, (_, gone) in found.items() if gone} & set(deleted)
    assert {one.target_id for one in Case.objects.filter(status="open")} == set(map(social.id, reported[3:]))
    assert Member.objects.get(id=social.id(site.ada)).display_name == "Ada Lovelace"
    assert [one.user_id for one in Suspension.objects.all()] == [social.id(spammer)]
    settled = count_events()
    send(social, arriving[:10])
    social.poll()
    assert count_events() == settled
    assert not drift()


def test_status_that_is_only_out_of_sight_is_not_taken_for_deleted(site, social):
    limited, leaver = site.sign_up("limited"), site.sign_up("leaver")
    hidden = [site.post(author, "Still here") for author in (site.ada, site.bo, limited)]
    hidden.append(site.post(site.mod, "For followers", "private"))
    site.report(site.ada, site.mod, hidden[-1])
    gone = [site.post(site.mod, "Oops"), site.post(leaver, "Goodbye")]
    catch_up(site, social)
    site.act(site.ada, "suspend", by=site.mod)
    site.act(limited, "silence", by=site.mod)
    site.blockers.add(site.bo)
    site.delete(gone[0])
    site.remove_account(leaver)
    catch_up(site, social)
    assert {id: is_deleted for id, (_, is_deleted) in statuses().items()} == {id: id in gone for id in hidden + gone}
    assert Member.objects.get(id=social.id(site.ada)).bio == "Cyclist"
    assert Member.objects.get(id=social.id(leaver)).deleted
    assert Member.objects.get(id=social.id(limited)).hidden
    assert Suspension.objects.get().user_id == social.id(site.ada)


def test_direct_message_comes_in_only_when_reported_or_asked_for(site, social):
    _, reported = site.post(site.ada, "Unreported", "direct"), site.post(site.ada, "Threat", "direct")
    site.report(site.bo, site.ada, reported)
    catch_up(site, social)
    assert list(Item.objects.values_list("fields", "private")) == [({"text": "Threat"}, True)]
    done(social.owner.post("connections/social/change/", {"private_messages": True}))
    later = site.post(site.ada, "Later", "direct")
    catch_up(site, social)
    assert set(statuses()) == {reported, later}


def test_decision_freezes_the_account_and_its_echo_decides_nothing(site, social, admin_as):
    first, second = site.post(site.ada, "Buy pills"), site.post(site.ada, "Buy plums")
    site.report(site.bo, site.ada, first)
    site.report(site.bo, site.ada, second)
    catch_up(site, social)
    social.decide(admin_as("moderator"), first, "hide", "suspend")

    assert sorted(social.enforce()) == [("close_flag", "enforced"), ("hide", "manual"), ("suspend", "enforced")]
    assert Enforcement.objects.get(kind="hide").url == f"{site.url}/admin/accounts/{site.ada}/statuses/{first}"
    (strike,) = site.strikes
    assert (strike["type"], strike["notified"], "It is an advert" in strike["text"]) == ("disable", True, True)
    assert all(report["action_taken"] for report in site.reports.values())

    catch_up(site, social)
    social.poll()
    assert (Suspension.objects.count(), Action.objects.count()) == (1, 1)
    assert Case.objects.exclude(status="resolved").get().target_id == social.id(second)

    done(social.ann.post(f"suspensions/{Suspension.objects.get().id}/revoke/", {"reason": "Enough"}))
    assert social.enforce()[-1] == ("unsuspend", "enforced")
    assert not site.accounts[site.ada]["disabled"]


def test_remote_account_is_suspended_and_its_warning_left_to_a_person(site, social):
    remote = site.sign_up("troll", "elsewhere.test")
    site.report(site.bo, remote)
    catch_up(site, social)
    assert Member.objects.get(id=Case.objects.get().target_id).username == "troll@elsewhere.test"
    social.act("warn", social.id(remote), "user")
    suspension = social.suspend(social.id(remote))
    assert social.enforce() == [("warn", "manual"), ("suspend", "enforced")]
    assert site.accounts[remote]["suspended"]
    done(social.ann.post(f"suspensions/{suspension['id']}/revoke/", {"reason": "Enough"}))
    assert social.enforce()[-1] == ("unsuspend", "enforced")
    assert not site.accounts[remote]["suspended"]


def test_hidden_profile_is_limited_until_it_is_restored(site, social):
    catch_up(site, social)
    action = social.act("hide", social.id(site.ada), "user")
    assert social.enforce() == [("hide", "enforced")]
    catch_up(site, social)
    assert (site.accounts[site.ada]["silenced"], Action.objects.count()) == (True, 1)
    done(social.reverse(action))
    assert social.enforce()[-1] == ("restore", "enforced")
    assert not site.accounts[site.ada]["silenced"]


def test_status_is_restored_if_it_was_never_deleted_and_hidden_if_it_is_gone(site, social):
    kept, gone = site.post(site.ada, "Kept"), site.post(site.ada, "Gone")
    catch_up(site, social)
    site.delete(gone)
    hides = [social.act("hide", social.id(status), "content.item") for status in (kept, gone)]
    assert social.enforce() == [("hide", "manual"), ("hide", "enforced")]
    for hide in hides:
        done(social.reverse(hide))
    assert social.enforce()[2:] == [("restore", "enforced"), ("restore", "manual")]


@pytest.mark.parametrize(("kind", "outcome"), [("suspend", "enforced"), ("warn", "manual")])
def test_retry_after_a_lost_answer_adds_no_second_strike(site, social, kind, outcome):
    catch_up(site, social)
    social.suspend(social.id(site.ada)) if kind == "suspend" else social.act("warn", social.id(site.ada), "user")
    site.loses_answers = 1
    assert social.enforce() == [(kind, "pending")]
    assert social.enforce() == [(kind, outcome)]
    assert len(site.strikes) == 1


def test_warning_waits_while_mastodon_is_down_and_a_refusal_shows_its_answer(site, social):
    catch_up(site, social)
    social.act("warn", social.id(site.ada), "user")
    site.is_down = True
    assert social.enforce() == [("warn", "pending")]
    site.is_down = False
    social.suspend(social.id(site.me))
    assert social.enforce() == [("warn", "enforced"), ("suspend", "failed")]
    assert [strike["type"] for strike in site.strikes] == ["none"]
    assert "This action is not allowed" in Enforcement.objects.get(kind="suspend").answer


@pytest.mark.parametrize(
    ("theirs", "when"), [("suspend", "before"), ("disable", "before"), ("suspend", "after"), ("suspend", "remote")]
)
def test_end_of_ours_leaves_and_records_a_sanction_made_there(site, social, theirs, when):
    member = site.sign_up("troll", "elsewhere.test" if when == "remote" else None)
    if when != "after":
        site.act(member, theirs, by=site.mod)
    suspension = social.suspend(social.id(member))
    social.enforce()
    if when == "after":
        site.act(member, theirs, by=site.mod)
    done(social.ann.post(f"suspensions/{suspension['id']}/revoke/", {"reason": "Enough"}))
    assert social.enforce()[-1] == ("unsuspend", "enforced")
    assert [site.accounts[member][flag] for flag in ("suspended", "disabled")] == [
        theirs == "suspend",
        theirs == "disable",
    ]
    social.poll()
    assert Suspension.objects.get(revoked_at=None).external_id


def test_second_suspension_sends_its_statement_and_the_last_end_unfreezes(site, social):
    both = []
    for reason in ("Adverts", "More adverts"):
        both.append(social.suspend(social.id(site.ada), reason=reason))
        assert social.enforce()[-1] == ("suspend", "enforced")
    for one in both:
        done(social.ann.post(f"suspensions/{one['id']}/revoke/", {"reason": "Enough"}))
        social.enforce()
    assert [(one["type"], "More adverts" in one["text"]) for one in site.strikes] == [
        ("disable", False),
        ("none", True),
    ]
    assert not site.accounts[site.ada]["disabled"]


@pytest.mark.parametrize("fault", [{"is_misrouted": True}, {"permissions": EVERYONE}])
def test_proxys_404_or_a_lost_role_makes_everything_wait(site, social, fault):
    status = site.post(site.ada, "Buy pills")
    catch_up(site, social)
    vars(site).update(fault)
    site.update_profile(site.ada, display_name="Ada L.")
    send(social, site.take_webhooks())
    connecting.fetch_wanted("social")
    social.suspend(social.id(site.ada))
    assert social.enforce() == [("suspend", "pending")]
    assert (count_events("%.deleted"), Wanted.objects.count(), statuses()[status][1]) == (0, 1, False)
    assert "refused the key" in Link.objects.get().trouble


def test_manual_hide_is_done_once_the_status_is_seen_deleted(site, social):
    status = site.post(site.ada, "Buy pills")
    catch_up(site, social)
    social.act("hide", social.id(status), "content.item")
    assert social.enforce() == [("hide", "manual")]
    site.delete(status)
    social.poll()
    assert social.enforce() == [("hide", "enforced")]


def test_restored_backup_is_paused_and_does_not_warn_twice(site, social, tmp_path):
    social.act("warn", social.id(site.ada), "user")
    command("backup", tmp_path / "backup", "--keys", tmp_path / "backup.keys")
    assert social.enforce() == [("warn", "enforced")]
    lose_database()
    assert "paused until you resume them: social." in restore(tmp_path / "backup")
    command("accept_loss")
    site.requests.clear()
    assert (social.enforce(), site.requests) == ([("warn", "pending")], [])
    done(social.owner.post("connections/social/resume/"))
    assert (social.enforce(), len(site.strikes)) == ([("warn", "manual")], 1)
    done(social.ann.post(f"enforcements/{Enforcement.objects.get().id}/retry/"))
    assert social.enforce() == [("warn", "enforced")]


def test_erased_member_stays_out_and_anonymising_is_left_to_a_person(site, social):
    catch_up(site, social)
    erased("user", social.id(site.ada))
    site.post(site.ada, "Back again")
    other = site.post(site.bo, "Hello")
    catch_up(site, social)
    assert set(statuses()) == {other}
    made(social.owner.post("anonymisations/", {"user_id": social.id(site.ada)}), 202)
    assert social.enforce() == [("anonymise", "manual")]


def test_guided_page_asks_for_mastodons_own_secret_and_webhooks_are_checked_with_it(site, admin_as):
    owner, secret = admin_as("owner"), "made by Mastodon itself"
    page = owner.post("/admin/connect/mastodon/", {"name": "social", "url": site.url, "api_key": site.token}).text
    assert ("/hooks/social/" in page, "Signing secret" in page, 'id="secret"' in page) == (True, True, False)
    owner.post("/admin/connectors/connection/social/do/change/", {"url": site.url, "webhook_secret": secret})
    body = site.webhooks[-1]
    done(Client().post("/hooks/social/", body, "application/json", headers=signature(secret, body)))
    assert Member.objects.get().username == "mod"
