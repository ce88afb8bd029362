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


@benchmark
def undo():
    """By the CPU time of this process, with three reports on each of one member's posts."""
    seconds = {}
    for posts in (100, 1000):
        author = f"spammer-{posts}"
        record(*(post(f"{author}-{n}", author=author) for n in range(posts)))
        for n in range(3 * posts):
            reports.file_report(target_type="post", target_id=f"{author}-{n // 3}", reporter_id=f"r{n}", reason="spam")
        batch = bulk.apply(action="hide", target_type="post", author_user_id=author, reason="Spam", close_cases=True)
        began = time.process_time()
        bulk.reverse(batch_id=batch.id, reason="A mistake")
        seconds[posts] = time.process_time() - began
    ratio = seconds[1000] / seconds[100]
    figures = f"{seconds[100]:.2f} s with 300 reports; {seconds[1000]:.2f} s with 3,000: {ratio:.1f}x"
    report("Undo a bulk hide", figures, target="12x", met=ratio <= 12)
