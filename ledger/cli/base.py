"""What ModLedger's commands share: a ready installation, one-line errors, and progress on a terminal."""

import os
import sys
from argparse import _SubParsersAction
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from io import BufferedReader
from pathlib import Path
from typing import Any, cast

from django.core.management.base import BaseCommand, CommandError, CommandParser
from rich.console import Console
from rich.progress import Progress

from ledger import db
from ledger.errors import LedgerError
from ledger.integrity import installation
from ledger.jobs import services
from ledger.jobs.models import Job
from ledger.runtime import context


class LedgerCommand(BaseCommand):
    requires_system_checks: Any = []
    needs_installation = True

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, allow_abbrev=False, **kwargs)
        # Makes a usage error a CommandError: refused input exits with 1, not argparse's 2.
        parser.called_from_command_line = False
        for action in parser._actions:
            for subcommand_parser in action.choices.values() if isinstance(action, _SubParsersAction) else ():
                subcommand_parser.called_from_command_line = False
        return parser

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            with context.acting(recorded_by="system:cli"):
                if self.needs_installation:
                    installation.prepare()
                return super().execute(*args, **options)
        except LedgerError as error:
            raise CommandError(str(error)) from error
        except db.OUTAGES as error:
            raise CommandError(db.outage_in_words(error)) from error
        except OSError as error:
            raise CommandError(f"{error.filename or 'The system'}: {error.strerror or error}") from error

    def run_job(self, kind: str, label: str, **params: Any) -> Job:
        """Run a job in place, and give it once it has completed."""
        with progress_bar(label) as show:
            job = services.run_here(kind, progress=lambda job: show(job.done, job.total), **params)
        if job.status != Job.Status.COMPLETED:
            raise CommandError(job.error or f"The job was {job.status}.")
        return job


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int | None], None]]:
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        task = progress.add_task(label, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)


@contextmanager
def opened_input(name: str) -> Iterator[tuple[BufferedReader, int | None]]:
    """A file, or standard input for `-`, and its size if that is known."""
    with nullcontext(cast("BufferedReader", sys.stdin.buffer)) if name == "-" else Path(name).open("rb") as file:
        yield file, os.fstat(file.fileno()).st_size or None
