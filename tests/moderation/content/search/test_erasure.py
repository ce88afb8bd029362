from threading import Event

import pytest

from ledger.log import relay
from ledger.recorder import record
from moderation.content.search import index_writer, loader, rebuilds
from tests.support.background import in_thread, wait_for
from tests.support.database import sql
from tests.support.delivery import deliver
from tests.support.facts import ago, edit, post, reassign, thread
from tests.support.searching import delivered, erase_content, erase_member, ids


def indexed_words():
    return {word for (word,) in sql("SELECT unnest(tsvector_to_array(words)) FROM search_document")}


def test_erased_members_words_leave_the_index_at_once_and_no_rebuild_brings_them_back(api):
    delivered(thread(title="secret lamp"), post("p1", "diary"), post("p2", "reply lamp", author="u2"))
    erase_member("u1")
    assert indexed_words() == {"repli", "lamp"}
    rebuilds.start()
    deliver()
    assert indexed_words() == {"repli", "lamp"}
    assert ids(api("moderator"), "lamp") == ["p2"]


def test_erased_edit_leaves_the_index_though_an_older_revision_takes_its_place(api):
    delivered(
        post(body="lamp", occurred_at=ago(days=3)),
        edit(body="secret", occurred_at=ago(days=1)),
    )
    record(reassign(body="lamp", occurred_at=ago(days=2)))
    erase_member("u1")
    assert "secret" not in indexed_words()
    deliver()
    assert ids(api("platform"), "lamp") == ["p1"]


def test_erasing_an_editor_leaves_the_authors_post(api):
    delivered(post(), edit(body="lamp", actor_id="u2", metadata={"address": "192.0.2.1"}))
    erase_member("u2")
    assert ids(api("platform"), "lamp") == ["p1"]


@pytest.mark.parametrize("erase", [lambda: erase_member("u1"), lambda: erase_content("t1")])
@pytest.mark.parametrize(("locked", "pause_at", "leaks"), [(True, 1, False), (True, 2, False), (False, 2, True)])
def test_indexer_that_races_an_erasure_brings_nothing_back(monkeypatch, erase, locked, pause_at, leaks):
    record(thread(title="secret"), post(body="reply", author="u2"))
    relay.seal()
    load, loads, loaded, go_on = loader.load, [], Event(), Event()

    def pausing(group):
        loads.append(load(group))
        if len(loads) == pause_at:
            loaded.set()
            assert go_on.wait(30)
        return loads[-1]

    monkeypatch.setattr(loader, "load", pausing)
    if not locked:
        monkeypatch.setattr(index_writer, "_guards", lambda content: ())
    indexer = in_thread(deliver)
    assert loaded.wait(30)
    eraser = in_thread(erase)
    wait_for(lambda: eraser.done() or sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
    go_on.set()
    indexer.result(), eraser.result()
    assert indexed_words() == ({"repli", "secret"} if leaks else {"repli"})
