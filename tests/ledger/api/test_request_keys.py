"""Whose an `Idempotency-Key` is."""

from ledger.models import RequestKey
from ledger.recorder import record
from ledger.recorder.drafts import key_hash
from tests.support.database import tamper
from tests.support.facts import post
from tests.support.moderating import Desk, done, made

REPORT = {"target_type": "post", "target_id": "p1", "reporter_id": "u2", "reason": "spam"}


def test_two_moderators_with_one_key_get_a_case_each():
    record(post("p1"), post("p2"))
    desk = Desk()
    desk.report(target="p1"), desk.report(target="p2")
    ann, ben, ann_again = (done(who.post("cases/next/", key="1"))["id"] for who in (desk.ann, desk.ben, desk.ann))
    assert ann == ann_again != ben


def test_platform_repeats_a_request_with_the_token_that_replaced_its_own(api):
    record(post())
    first = made(api("platform").post("reports/", REPORT, key="1"))
    assert done(api("platform").post("reports/", REPORT, key="1"))["id"] == first["id"]
    assert RequestKey.objects.count() == 1


def test_key_that_was_used_before_keys_had_owners_still_repeats(api):
    moderator, body = api("moderator"), {"user_id": "u1", "reason": "Adverts"}
    first = made(moderator.post("suspensions/", body, key="1"))
    tamper("UPDATE ledger_requests SET key_hash = %s", [key_hash("1", "request")])
    assert done(moderator.post("suspensions/", body, key="1"))["id"] == first["id"]
