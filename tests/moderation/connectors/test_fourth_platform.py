import json
import runpy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from moderation.connectors.interface import platforms
from moderation.content.models import Post
from tests.support import connecting
from tests.support.docs import write_examples
from tests.support.moderating import done, made

NOTE = {"id": "a/1", "board": "b", "by": "ann", "text": "Hello", "edited": "2020-01-01T00:00:00Z", "hidden": False}


class Board(BaseHTTPRequestHandler):
    """It speaks HTTP/1.0, so each answer ends with its connection."""

    def do_GET(self):
        notes = [] if "after" in self.path else [NOTE]
        self.answer({"moderator": True} if self.path == "/board/me" else {"notes": notes, "last": 1})

    def do_PUT(self):
        self.server.writes.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        self.answer({})

    def answer(self, body):
        self.send_response(200 if self.headers["Authorization"] == "Bearer token" else 401)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def board(tmp_path):
    write_examples("guides/connections.md", tmp_path)
    runpy.run_path(tmp_path / "board/hooks.py")
    with ThreadingHTTPServer(("127.0.0.1", 0), Board) as server:
        server.writes = []
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
    del platforms["board"]


def test_the_guides_module_is_checked_backfilled_and_enforced(board, api, desk):
    owner, url = api("owner"), f"http://127.0.0.1:{board.server_port}/board"
    made(owner.post("connections/", {"name": "b", "platform": "board", "url": url, "api_key": "token"}))
    assert done(owner.post("connections/b/check/"))["ok"]
    made(owner.post("connections/b/backfill/"), 202)
    connecting.enforce()
    assert (Post.objects.get().id, Post.objects.get().body) == ("b:a/1", "Hello")
    desk.act("hide", "b:a/1")
    desk.suspend("b:ann")
    connecting.enforce()
    assert board.writes == [("/board/notes/a%2F1", {"hidden": True})]
    assert desk.read("suspensions/")[0]["enforcement"] == "manual"
