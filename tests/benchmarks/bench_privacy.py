"""Exporting and erasing one member, in a ledger of one size and in one ten times larger."""

import statistics
from itertools import count, islice

from ledger.log import relay
from ledger.recorder import record
from tests.benchmarks.measure import ROUNDS, benchmark, rates, report, spread
from tests.support.database import sql
from tests.support.facts import edit, member, post
from tests.support.privacy import erased, exported

OWN_POSTS = 200
OTHERS_POSTS = 10_000
BODY = "A generated post about gears and brakes. " * 7
_numbers = count()


@benchmark
def privacy():
    samples = {}
    for posts in (OTHERS_POSTS, 10 * OTHERS_POSTS):
        _fill_to(posts)
        members = [_new_member() for _ in range(ROUNDS + 1)]
        relay.seal()
        sql("ANALYZE")
        samples[posts] = rates({"Export": _each(members, exported), "Erase": _each(members, _erase)})
    for work in ("Export", "Erase"):
        small, large = (samples[posts][work] for posts in samples)
        ratio = statistics.median(small) / statistics.median(large)
        figures = f"{spread(small)} posts/s among {OTHERS_POSTS:,} others; {spread(large)} among ten times as many"
        report(f"{work} a member", f"{figures}: {ratio:.2f}x the time", target="2x", met=ratio <= 2)


def _erase(member_id):
    return erased("user", member_id)


def _each(members, work):
    remaining = iter(members)

    def run():
        assert work(next(remaining)).status == "completed"
        return OWN_POSTS

    return run


def _fill_to(posts):
    ((present,),) = sql("SELECT count(*) FROM content_post WHERE id LIKE 'other%'")
    events = (post(f"other{n}", BODY, f"u{n % 2000}", f"t{n % 5000}") for n in range(present, posts))
    while batch := list(islice(events, 1000)):
        record(*batch)


def _new_member():
    name = f"leaver{next(_numbers)}"
    posts = [post(f"{name}-{n}", BODY, name, f"t{n}") for n in range(OWN_POSTS)]
    record(member(name), *posts, *(edit(f"{name}-{n}", BODY * 2) for n in range(0, OWN_POSTS, 4)))
    return name
