"""A PostgreSQL, a pooler and a Redis that others run."""

import httpx
import pytest
from celery import Celery
from redis import Redis

from tests.support.background import wait_for
from tests.support.deployment import Deployment
from tests.support.processes import Processes, run
from tests.support.services import Services

ERASE = """
from ledger.recorder import record
from tests.support.facts import post
from tests.support.operations import erase
record(post(), post("p2", author="u2"))
erase("u1")
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Services() as services:
        deployment = Deployment(services, tmp_path_factory.mktemp("site"))
        deployment.migrate()
        yield deployment


def test_worker_leaves_another_applications_tasks_and_keys_alone(site, tmp_path):
    with Celery("other", broker=site.direct["CELERY_BROKER_URL"], set_as_current=False) as other:
        other.send_task("shop.charge", ["a card number"])
        other.pool.force_close_all()
    with Redis("127.0.0.1", site.redis) as broker, Processes(tmp_path) as processes:
        theirs = set(broker.keys())
        worker, _, _ = (processes.start(name, **site.direct) for name in ("worker", "beat", "relay"))
        url = processes.serve(**site.direct).url
        wait_for(lambda: httpx.get(f"{url}/healthz?all", trust_env=False).status_code == 200)
        assert (broker.llen("celery"), "a card number" in worker.log.read_text()) == (1, False)
        assert {key.partition(b":")[0] for key in set(broker.keys()) - theirs} == {b"modledger"}


def test_pooler_with_no_direct_address_is_named_as_the_cause(site):
    done = run("verify", **site.pooled | {"DATABASE_DIRECT_URL": ""})
    assert (done.returncode, "set DATABASE_DIRECT_URL" in done.stderr) == (1, True)


def test_owner_who_kept_the_runtime_roles_direct_address_is_told_to_unset_it(site):
    done = run("grant_runtime_role", "modledger_app", **site.pooled | site.owner)
    assert (done.returncode, "unset DATABASE_DIRECT_URL" in done.stderr) == (1, True)


def test_date_style_of_the_database_makes_no_difference(site):
    with site.superuser() as superuser:
        superuser.execute("ALTER DATABASE modledger SET DateStyle = 'German, DMY'")
        superuser.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'modledger_app'")
        try:
            for route in (site.direct, site.pooled):
                done = run("verify", **route)
                assert done.returncode == 0, done.stderr
        finally:
            superuser.execute("ALTER DATABASE modledger RESET DateStyle")


def test_scrub_does_what_its_role_allows_and_keeps_the_runtime_roles_grants(site):
    def grants():
        with site.superuser() as superuser:
            query = "SELECT relname, aclexplode(relacl)::text FROM pg_class WHERE relnamespace = 'public'::regnamespace"
            return sorted(superuser.execute(query))

    assert run("shell", "--no-imports", "-c", ERASE, **site.direct).returncode == 0
    before = grants()
    restricted, owner = run("scrub", **site.pooled), run("scrub", **site.owner)
    assert (restricted.returncode, restricted.stdout.count("out of reach")) == (1, 3)
    assert (owner.returncode, owner.stdout.count("out of reach")) == (0, 1), owner.stderr
    assert "write-ahead log: out of reach" in owner.stdout
    assert grants() == before
    assert run("replay", "--check", **site.pooled).returncode == 0
