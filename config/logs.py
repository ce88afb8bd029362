import logging
import traceback
from typing import Any

from ledger.errors import LedgerError


class WithoutValues(logging.Formatter):
    """Logs where an exception came from, but not its message: a library's may quote a member's text."""

    def format(self, record: logging.LogRecord) -> str:
        # Celery quotes a task's exception in its own message too.
        if record.exc_info and isinstance(record.args, dict) and "exc" in record.args:
            record.args = record.args | {"exc": type(record.exc_info[1]).__name__}
        return super().format(record)

    def formatException(self, ei: Any) -> str:  # noqa: N802
        lines: list[str] = []
        error = ei[1]
        while error is not None and len(lines) < 500:
            said = f": {error}" if isinstance(error, LedgerError) else ""
            lines[:0] = [*traceback.format_tb(error.__traceback__), f"{type(error).__name__}{said}\n"]
            error = error.__cause__
        return "Traceback (most recent call last):\n" + "".join(lines).rstrip()
