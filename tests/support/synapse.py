"""A real Synapse on loopback, which contacts nobody."""

import base64
import hmac
import json
import secrets
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import quote

import httpx
import pytest

from tests.support.background import wait_for
from tests.support.processes import ROOT, free_port

PYTHON = ROOT / ".synapse/bin/python"
SERVER_NAME = "chat.test"
CLIENT, ADMIN = "/_matrix/client/v3", "/_synapse/admin/v1"
NO_LIMIT = {"per_second": 1000, "burst_count": 1000}


class Account:
    """One account's client. A call that the server refuses fails the test, but for `attempt`."""

    def __init__(self, http, user_id, token):
        self._http, self.id, self.token = http, user_id, token

    def attempt(self, method, path, body=None, **params):
        headers = {"Authorization": f"Bearer {self.token}"}
        return self._http.request(method, quote(path), json=body, params=params, headers=headers)

    def call(self, method, path, body=None, **params):
        response = self.attempt(method, path, body, **params)
        assert response.status_code == 200, response.text
        return response.json()

    def create_room(self, name="Bicycles", *, public=True, members=(), **options):
        options = {"name": name, "preset": "public_chat" if public else "private_chat"} | options
        room = self.call("POST", f"{CLIENT}/createRoom", options | {"invite": [each.id for each in members]})["room_id"]
        for member in members:
            member.call("POST", f"{CLIENT}/join/{room}", {})
        return room

    def try_to_say(self, room, text, event_type="m.room.message", **content):
        path = f"{CLIENT}/rooms/{room}/send/{event_type}/{secrets.token_hex(8)}"
        return self.attempt("PUT", path, {"msgtype": "m.text", "body": text} | content)

    def say(self, room, text, **content):
        response = self.try_to_say(room, text, **content)
        assert response.status_code == 200, response.text
        return response.json()["event_id"]

    def edit(self, room, event, text):
        relation = {"rel_type": "m.replace", "event_id": event}
        new = {"msgtype": "m.text", "body": text}
        return self.say(room, f"* {text}", **{"m.relates_to": relation, "m.new_content": new})

    def redact(self, room, event, **body):
        self.call("PUT", f"{CLIENT}/rooms/{room}/redact/{event}/{secrets.token_hex(8)}", body)

    def report(self, room, event, reason):
        self.call("POST", f"{CLIENT}/rooms/{room}/report/{event}", {"reason": reason})

    def read(self, room, event):
        return self.call("GET", f"{CLIENT}/rooms/{room}/event/{event}")

    def timeline(self, room):
        return self.call("GET", f"{CLIENT}/rooms/{room}/messages", dir="f", limit=1000)["chunk"]


class Synapse:
    def __init__(self, http, secret):
        self._http, self._secret = http, secret
        self.url = str(http.base_url).rstrip("/")

    def register(self, name, *, admin=False):
        """A new account. Its name gets a suffix, since tests share the server."""
        name, nonce = f"{name}-{secrets.token_hex(3)}", self._http.get(f"{ADMIN}/register").json()["nonce"]
        signed = "\0".join([nonce, name, name, "admin" if admin else "notadmin"])
        mac = hmac.new(self._secret.encode(), signed.encode(), "sha1").hexdigest()
        body = {"nonce": nonce, "username": name, "password": name, "admin": admin, "mac": mac}
        answer = self._http.post(f"{ADMIN}/register", json=body).raise_for_status().json()
        return Account(self._http, answer["user_id"], answer["access_token"])


def _configuration(port, secret):
    return {
        "server_name": SERVER_NAME,
        "listeners": [
            {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "resources": [{"names": ["client"]}]}
        ],
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "signing_key": f"ed25519 a_test {base64.b64encode(secrets.token_bytes(32)).decode().rstrip('=')}",
        "registration_shared_secret": secret,
        "macaroon_secret_key": secret,
        "bcrypt_rounds": 4,
        "server_notices": {"system_mxid_localpart": "notices", "auto_join": True},
        # Nothing leaves the machine.
        "federation_domain_whitelist": [],
        "send_federation": False,
        "trusted_key_servers": [],
        "report_stats": False,
        "enable_metrics": False,
        "url_preview_enabled": False,
        "enable_media_repo": False,
        "push": {"enabled": False},
        "presence": {"enabled": False},
        **dict.fromkeys(["rc_message", "rc_registration", "rc_room_creation", "rc_reports"], NO_LIMIT),
        "rc_joins": {"local": NO_LIMIT},
        "rc_invites": dict.fromkeys(["per_room", "per_user", "per_issuer"], NO_LIMIT),
    }


@contextmanager
def running(folder):
    port, secret, log = free_port(), secrets.token_hex(16), folder / "synapse.log"
    (folder / "homeserver.yaml").write_text(json.dumps(_configuration(port, secret)))
    command = [PYTHON, "-m", "synapse.app.homeserver", "--config-path", "homeserver.yaml"]
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=folder, env={}, stdout=output, stderr=output) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as http,
    ):
        try:
            wait_for(lambda: process.poll() is not None or _answers(http), 120)
            assert process.poll() is None, log.read_text()
            yield Synapse(http, secret)
        finally:
            process.kill()


def _answers(http):
    with suppress(httpx.TransportError):
        return http.get("/health").is_success
    return False


@pytest.fixture(scope="session")
def synapse(tmp_path_factory):
    if not PYTHON.exists():
        pytest.skip("Synapse is not installed: run `make synapse`")
    with running(tmp_path_factory.mktemp("synapse")) as server:
        yield server
