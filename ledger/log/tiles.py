"""The log as C2SP tiles (c2sp.org/tlog-tiles). An entry is an event's audit hash, so they hold nothing else."""

import re

from ledger.log import tree
from ledger.models import LogEntry

WIDTH = 256
# One spelling for each tile, so that caches hold each once.
_PATH = re.compile(r"(entries|[0-7])/(?!x000)((?:x[0-9]{3}/){0,5}[0-9]{3})(?:\.p/([1-9][0-9]{0,2}))?")


def read(path: str) -> bytes | None:
    """The tile at a path such as `0/x001/234.p/17`. None if that is no tile's, or the log is not that long."""
    if not (match := _PATH.fullmatch(path)) or int(match[3] or 0) >= WIDTH:
        return None
    first = WIDTH * int(re.sub("[x/]", "", match[2]))
    end = first + int(match[3] or WIDTH)
    leaves = 1 if match[1] == "entries" else WIDTH ** int(match[1])
    if end * leaves > tree.size():
        return None
    if match[1] != "entries":
        return b"".join(tree.roots([(index * leaves, (index + 1) * leaves) for index in range(first, end)]))
    entries = LogEntry.objects.filter(position__gte=first, position__lt=end).order_by("position")
    return b"".join(len(entry).to_bytes(2) + entry for entry in entries.values_list("audit_hash", flat=True))
