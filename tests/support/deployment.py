"""The larger setup of docs/guides/operations.md, made with that page's own SQL."""

import re
import secrets

import psycopg

from ledger.keys import keyring
from tests.support.processes import ROOT, run
from tests.support.receiver import LOOPBACK


class Deployment:
    """`direct` and `pooled` are the runtime role's environment, without and with PgBouncer."""

    def __init__(self, services, folder, *, own_disk=False):
        self.postgres = services.postgres(own_disk=own_disk)
        self.pgbouncer = services.pgbouncer(self.postgres, "modledger_app")
        self.redis = services.redis()
        script = re.search(r"```sql\n(.*?)```", (ROOT / "docs/guides/operations.md").read_text(), re.DOTALL)[1]
        # What a hosted database gives its customer.
        with self.superuser("postgres") as superuser:
            superuser.execute("CREATE ROLE customer LOGIN CREATEROLE CREATEDB")
        with psycopg.connect(
            host="127.0.0.1", port=self.postgres, user="customer", dbname="postgres", autocommit=True
        ) as admin:
            for statement in script.strip().splitlines():
                admin.execute(statement)
        (folder / "signing.key").write_text(keyring.new_signer().secret_text())
        self.home = folder / "home"
        self.owner = {
            "MODLEDGER_HOME": str(self.home),
            "MODLEDGER_MASTER_KEY": keyring.new_master_key(),
            "MODLEDGER_SIGNING_KEY_FILE": str(folder / "signing.key"),
            "MODLEDGER_SECRET_KEY": secrets.token_urlsafe(48),
            "DATABASE_URL": f"postgresql://modledger_owner@127.0.0.1:{self.postgres}/modledger",
        }
        self.direct = self.owner | {
            "DATABASE_URL": f"postgresql://modledger_app@127.0.0.1:{self.postgres}/modledger",
            "CELERY_BROKER_URL": f"redis://127.0.0.1:{self.redis}/0",
            "MODLEDGER_WEBHOOK_NETWORKS": LOOPBACK,
        }
        self.pooled = self.direct | {
            "DATABASE_URL": f"postgresql://modledger_app@127.0.0.1:{self.pgbouncer}/modledger",
            "DATABASE_DIRECT_URL": self.direct["DATABASE_URL"],
        }

    def migrate(self):
        for command in (["migrate"], ["grant_runtime_role", "modledger_app"]):
            done = run(*command, **self.owner)
            assert done.returncode == 0, done.stderr

    def superuser(self, database="modledger"):
        return psycopg.connect(host="127.0.0.1", port=self.postgres, user="postgres", dbname=database, autocommit=True)
