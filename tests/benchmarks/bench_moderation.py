"""The queue at two sizes beside Django's own list page, and the largest decisions."""

import time

from django.test import Client

from ledger.recorder import record
from moderation.services import bulk, cases, reports
from tests.benchmarks.measure import benchmark, rates, report, spread
from tests.support.accounts import staff_with
from tests.support.facts import post
from tests.support.moderating import copy_case

CASES = 100_000
VIEWS = 3


def reported(post_id, reporter_id):
    return reports.file_report(target_type="post", target_id=post_id, reporter_id=reporter_id, reason="spam")


def viewing(client, path):
    return lambda: sum(client.get(path).status_code == 200 for _ in range(VIEWS))


@benchmark
def moderation_queue():
    record(post())
    case_id, client = reported("p1", "u2").case_id, Client(SERVER_NAME="localhost")
    client.force_login(staff_with("moderator"))
    pages = {
        "queue": viewing(client, "/admin/moderation/queue/"),
        "case": viewing(client, f"/admin/moderation/queue/{case_id}/"),
        "Django's list of the reports": viewing(client, "/admin/moderation/report/"),
    }
    for numbers in (range(1, 50), range(50, CASES)):
        copy_case(case_id, numbers)
        figures = "; ".join(f"{name} {spread(values)}/s" for name, values in rates(pages).items())
        report(f"Pages at {numbers.stop:,} open cases", figures)


@benchmark
def moderation_decisions():
    record(*(post(f"p{number}") for number in range(bulk.MOST_TARGETS)))
    (case_id,) = {reported("p0", f"r{number}").case_id for number in range(100)}
    work = {
        "One decision on 100 reports": lambda: cases.resolve(case_id=case_id, resolution="upheld"),
        "Hiding 1,000 posts": lambda: bulk.apply(action="hide", target_type="post", author_user_id="u1", reason="Spam"),
    }
    for name, run in work.items():
        started = time.perf_counter()
        run()
        report(name, f"{time.perf_counter() - started:.2f} s, one run")
