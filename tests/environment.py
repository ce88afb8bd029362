"""Loaded before Django's settings: each test process gets a data folder and a PostgreSQL of its own."""

import atexit
import os
import shutil
import tempfile

for name in list(os.environ):
    if name.startswith("MODLEDGER_") or name in (
        "DATABASE_URL",
        "DATABASE_DIRECT_URL",
        "CELERY_BROKER_URL",
        "EMAIL_URL",
    ):
        del os.environ[name]

os.environ["MODLEDGER_HOME"] = tempfile.mkdtemp(prefix="modledger-test-")
os.environ["MODLEDGER_ALLOWED_HOSTS"] = "testserver,127.0.0.1,localhost"
# Playwright's synchronous API keeps an event loop running in the test's thread.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
atexit.register(shutil.rmtree, os.environ["MODLEDGER_HOME"], ignore_errors=True)
