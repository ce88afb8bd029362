"""Values at the edges of what Python and PostgreSQL can hold, and checks on what bad input leaves behind."""

import os
import re
from base64 import b64encode

from ledger.delivery.models import Subscriber
from ledger.jobs.models import Job
from ledger.log import relay
from tests.support.background import drift, run_jobs, verify
from tests.support.database import sql
from tests.support.delivery import deliver

# For a longer search by hand: BAD_INPUT_ROUNDS=20 pytest tests/bad_input
ROUNDS = int(os.environ.get("BAD_INPUT_ROUNDS", "1"))

TIMES = [
    "0001-01-01",
    "0001-01-01T00:00:00Z",
    "0001-01-01T00:00:00+14:00",
    "9999-12-31",
    "9999-12-31T23:59:59.999999Z",
    "9999-12-31T23:59:59-12:00",
    "2026-02-30",
]
NUMBERS = [0, -1, 2**31 - 1, 2**31, 2**63 - 1, 2**63, -(2**63) - 1, 10**30, 3_000_000]
TEXTS = ["", " ", "a\0b", "\ud800", "²", "٣", "a\r\nb", "%", "a/b", "..", "'\\\"<", "a:* & !(", "🚲" * 512, "9" * 5000]
CURSORS = [
    b64encode(cursor.encode()).decode()
    for cursor in ("p=%00", "p=x", f"p={10**30}", "p=9999-12-31 23:59:59-12:00", f"o={10**30}", "r=1&p=", "p=%ff")
]
IN_A_FORM = [*TIMES, *map(str, NUMBERS), *(text for text in TEXTS if text != "\ud800"), "NaN", "1e999"]
IN_JSON = [*TIMES, *NUMBERS, *TEXTS, None, True, 1.5, 1e308, [], {}, [None], [[]], ["\ud800"], {"\ud800": "\0"}]

_ONLY_A_JOB_CAN_TELL = re.compile("bundle does not verify|signing key changed|neither JSON Lines nor CSV")


def stored():
    """What changes with any row of any table. Sealing is done first, since a refused request may do that too."""
    relay.seal()
    return _rows()


def _rows():
    tables = sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    each = (f"SELECT '{name}', count(*), sum(xmin::text::bigint) FROM {name}" for (name,) in tables)
    return set(sql(" UNION ALL ".join(each)))


def changed_since(before):
    return sorted({name for name, *_ in _rows() ^ before})


def assert_sound():
    """The work that was accepted can be done, and the ledger is whole afterwards."""
    Subscriber.objects.exclude(destination="").delete()
    run_jobs()
    deliver()
    errors = [job.error for job in Job.objects.all() if job.error and not _ONLY_A_JOB_CAN_TELL.search(job.error)]
    assert not errors, errors
    assert verify()["ok"]
    assert not drift()
