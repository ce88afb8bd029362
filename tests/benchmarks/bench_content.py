"""Items beside posts, and a report with its evidence beside the two calls that it replaces."""

from itertools import count, islice

from ledger.recorder import record
from tests.benchmarks.measure import benchmark, compare, rates
from tests.support.accounts import Api
from tests.support.facts import item, post
from tests.support.moderating import made

TEXT = "Steel frame, new chain and two spare tyres. " * 7
WRITES = 300
REPORTS = 100


@benchmark
def items():
    numbers = count()

    def writing(event):
        return lambda: len([record(event(f"x{n}", f"u{n}")) for n in islice(numbers, WRITES)])

    rivals = {
        "An item": writing(lambda name, author: item(name, {"title": TEXT[:40], "description": TEXT[40:]}, author)),
        "A post": writing(lambda name, author: post(name, TEXT, author)),
    }
    compare("Writing an item", rates(rivals), ours="An item", peer="A post", reach=round(1 / 1.2, 2))


@benchmark
def report_with_content():
    platform, numbers = Api("platform"), count()
    platform.client.defaults["SERVER_NAME"] = "localhost"

    def reporting(*, at_once):
        for n in islice(numbers, REPORTS):
            content = {"thread_id": "t1", "author_user_id": f"u{n}", "body": TEXT}
            report = {"target_type": "post", "target_id": f"p{n}", "reporter_id": f"r{n}", "reason": "spam"}
            if not at_once:
                event = {"event_type": "post.created", "aggregate_type": "post", "aggregate_id": f"p{n}"}
                made(platform.post("events/", event | {"payload": content}))
            made(platform.post("reports/", report | {"content": content} if at_once else report))
        return REPORTS

    rivals = {"One call": lambda: reporting(at_once=True), "Two calls": lambda: reporting(at_once=False)}
    compare("A report with its content", rates(rivals), ours="One call", peer="Two calls", reach=1)
