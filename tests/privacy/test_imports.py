"""Requests and holds that arrive from another ledger as events alone."""

import pytest

from ledger import reading
from ledger.errors import Denied
from ledger.recorder import record
from moderation.content.models import Post
from privacy.models import Deletion, Hold
from tests.support import bundles
from tests.support.database import start_afresh
from tests.support.facts import edit
from tests.support.privacy import approved, erased, hold, release, settled

pytestmark = pytest.mark.usefixtures("community")


def readable():
    return bundles.exported(readable=True), bundles.key()


def test_imported_request_is_carried_on_and_obeys_an_imported_hold():
    erased("post", "p4")
    deletion = approved()
    hold("post", "p1")
    bundle = readable()
    start_afresh()
    bundles.imported(*bundle)

    assert settled(deletion).status == "held"
    assert set(Post.objects.filter(body=None).values_list("id", flat=True)) == {"p3", "p4"}
    release(Hold.objects.get())
    assert settled(deletion).status == "completed"
    assert (Hold.objects.get().reason, Deletion.objects.filter(status="completed").count()) == (None, 2)
    with pytest.raises(Denied):
        record(edit("p4"))


def test_sources_erasure_does_not_take_what_a_hold_here_keeps():
    before = readable()
    erased()
    after = readable()
    start_afresh()
    bundles.imported(*before)
    hold("user", "u1")
    bundles.imported(*after)
    assert next(reading.history("order", "o1")).payload == {"street": "Ada's street"}
    assert Post.objects.get(id="p3").body == "Ada's reply"
