"""Statements to a stand-in for the EU's database, and the yearly report."""

from contextlib import contextmanager

from django.utils import timezone

from tests.benchmarks.scale.work import WHY
from tests.support.delivery import deliver
from tests.support.transparency_database import TransparencyDatabase


@contextmanager
def sending(work):
    """The statements of what is decided in the block are sent."""
    with TransparencyDatabase() as database:
        work.post("transparency/database/", {"url": database.url, "token": database.token})
        yield database
        deliver()
        work.post("transparency/database/stop/")


def follow_up_refusals(work, post_ids):
    with sending(work) as database:
        as_usual, database.errors_in = database.errors_in, lambda statement: {"category": ["It is invalid."]}
        hides = [
            work.post("actions/", {"target_type": "post", "target_id": each, "action": "hide", **WHY})
            for each in post_ids
        ]
        deliver()
        database.errors_in = as_usual
        for hide, step in zip(hides, ("retry", "give-up"), strict=True):
            work.post(f"transparency/submissions/{hide['id']}/{step}/")


def start_report(work):
    year = {"year": timezone.now().year}
    work.post("transparency/years/", year | {"provider": "A generated forum"})
    return work.post("transparency/reports/", year)
