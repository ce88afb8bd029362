"""Helpers on this machine's other cores, for a job that runs in place."""

import multiprocessing
import os
import signal
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.process import BaseProcess
from pathlib import Path

from ledger import db
from ledger.jobs import ranges
from ledger.jobs.models import Job
from ledger.runtime.conf import options


@contextmanager
def helpers() -> Iterator[Callable[[Job], None]]:
    """Gives a function to call between a job's steps. It starts them once the job turns out to be worth sharing."""
    started: list[BaseProcess] = []

    def start(job: Job) -> None:
        while ranges.is_shared(job) and len(started) < options.job_processes - 1:
            # Forked, because loading Django afresh takes as long as checking 50,000 events.
            helper = multiprocessing.get_context("fork").Process(target=_help, args=[job, os.getpid()])
            helper.start()
            started.append(helper)

    try:
        yield start
    finally:
        for helper in started:
            helper.kill()
            helper.join()


def _help(job: Job, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _let_go_of_sockets()
    with db.second_connection() as own, db.using(own):
        ranges.help_with(job.id, pause=lambda: os.getppid() != parent)


def _let_go_of_sockets() -> None:
    """The parent still uses its connections, such as those to S3. Here they now look dropped, and are made anew."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in [int(entry.name) for entry in Path("/dev/fd").iterdir()]:
        with suppress(OSError):
            if descriptor > 2 and stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                os.dup2(nothing, descriptor)
