"""The setup in docs/guides/operations.md: PostgreSQL, PgBouncer, Redis, a restricted role and two of each process."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest
from websockets.sync.client import connect

from tests.support.background import wait_for
from tests.support.deployment import Deployment
from tests.support.processes import run
from tests.support.receiver import Receiver
from tests.support.services import Services

TLS = {"MODLEDGER_PUBLIC_URL": "https://mod.example.org"}


@pytest.fixture
def deployment(tmp_path):
    """The runtime role's environment."""
    with Services() as services:
        deployed = Deployment(services, tmp_path)
        assert "Run `modledger migrate`" in run("verify", **deployed.pooled).stderr
        deployed.migrate()
        yield deployed.pooled


def new_post(number):
    payload = {"thread_id": "t1", "author_user_id": f"u{number % 2}", "body": f"Spokes {number}"}
    return {"event_type": "post.created", "aggregate_type": "post", "aggregate_id": number, "payload": payload}


def test_whole_product_runs_behind_pgbouncer_on_redis_with_a_role_that_cannot_change_history(
    deployment, processes, tmp_path
):
    token = run("create_token", "test", "--role", "owner", **deployment).stdout.strip()
    headers = {"Authorization": f"Bearer {token}"}
    environment = deployment | {"MODLEDGER_TEAM_OF_ONE": "1"}
    urls = [processes.serve(**environment).url for _ in range(2)]
    with (
        httpx.Client(base_url=f"{urls[0]}/api/v1/", headers=headers, trust_env=False, timeout=30) as client,
        Receiver() as receiver,
    ):
        assert client.get(f"{urls[0]}/healthz?all").text == "not working: relay, worker\n"
        for name in ("relay", "relay", "worker", "worker", "beat"):
            processes.start(name, **environment)
        wait_for(lambda: client.get(f"{urls[0]}/healthz?all").status_code == 200, 60)
        assert client.post("subscriptions/", json={"url": receiver.url, "event_types": ["post.*"]}).status_code == 201

        with connect(f"ws{urls[1].removeprefix('http')}/ws/", additional_headers=headers, proxy=None) as live:
            live.send(json.dumps({"subscribe": "thread:t1", "after": 0}))
            with ThreadPoolExecutor(6) as clients:
                answers = clients.map(
                    lambda n: client.post(f"{urls[n % 2]}/api/v1/events/", json=new_post(n)), range(40)
                )
                assert {answer.status_code for answer in answers} == {201}
            wait_for(lambda: json.loads(live.recv(40)).get("type") == "thread.update")
        wait_for(lambda: len(set(receiver.places)) == 40)
        wait_for(lambda: len(client.get("search/", params={"q": "spokes", "limit": 50}).json()["results"]) == 40)

        deletion = client.post("privacy/deletions/", json={"resource_type": "user", "resource_id": "u1"}).json()["id"]
        client.post(f"privacy/deletions/{deletion}/approve/")
        wait_for(lambda: client.get(f"privacy/deletions/{deletion}/").json()["status"] == "completed")
        assert client.post("events/", json=new_post(41)).json()["code"] == "denied"
        wait_for(lambda: client.get(f"{urls[0]}/healthz?all").status_code == 200)

    with psycopg.connect(deployment["DATABASE_DIRECT_URL"], autocommit=True) as runtime:
        runtime.execute("SELECT ledger_close_partition_v1(0, '20s')")
        for command in (["archive", "--before", "2999-01-01"], ["verify"], ["replay", "--check"]):
            done = run(*command, **deployment)
            assert done.returncode == 0, done.stderr
        assert runtime.execute("SELECT to_regclass('ledger_events_0')").fetchone() == (None,)
        runtime.execute("SELECT ledger_thin_checkpoints_v1(now(), '{}', 1)")
        runtime.execute("SET ledger.removing = 'on'")
        for statement in (
            "UPDATE ledger_events SET actor_id = 'x'",
            "DELETE FROM ledger_events",
            "TRUNCATE ledger_log",
            "ALTER TABLE ledger_events DISABLE TRIGGER append_only",
            "DROP FUNCTION ledger_refuse_change CASCADE",
            "SET session_replication_role = replica",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                runtime.execute(statement)
    assert not any(text in log.read_text() for log in tmp_path.glob("*.log") for text in ("Traceback", "ERROR ledger"))


def test_deploy_check_is_clean_behind_a_tls_proxy():
    assert run("check", "--deploy", "--fail-level", "WARNING").returncode == 1
    done = run("check", "--deploy", "--fail-level", "WARNING", **TLS)
    assert done.returncode == 0, done.stderr


def test_behind_a_tls_proxy_plain_http_is_redirected_and_cookies_are_secure(processes):
    with httpx.Client(
        base_url=processes.serve(**TLS).url, headers={"Host": "mod.example.org"}, trust_env=False
    ) as client:
        assert client.get("/admin/login/").headers["Location"] == "https://mod.example.org/admin/login/"
        assert "Secure" in client.get("/admin/login/", headers={"X-Forwarded-Proto": "https"}).headers["Set-Cookie"]
