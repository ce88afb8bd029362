"""`make faults`. docs/explanation/reliability.md describes it."""

import argparse
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import django

import tests.environment  # noqa: F401

os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
django.setup()

from ledger.cli.base import progress_bar  # noqa: E402
from tests.faults import sabotage, trial  # noqa: E402
from tests.faults.injector import schedule  # noqa: E402
from tests.faults.notebook import PROMISES  # noqa: E402

parser = argparse.ArgumentParser(prog="make faults ARGS=", description="Write under faults, and check every promise.")
parser.add_argument("--faults", type=int, default=200)
parser.add_argument("--writes", type=int, default=100_000, help="the least number of acknowledged events")
parser.add_argument("--minutes", type=float, default=15, help="after which no more faults are injected")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--sabotage", nargs="+", default=[], choices=sabotage.BREAKS, help="break the product on purpose")
parser.add_argument("--keep-logs", action="store_true", help="even if every promise is kept")
options = parser.parse_args()

# So that a run that is terminated also stops its processes.
signal.signal(signal.SIGTERM, signal.default_int_handler)
folder = Path(tempfile.mkdtemp(prefix="modledger-faults-"))
print(f"The processes log to {folder}", flush=True)
with progress_bar("Faults") as show:
    outcome = trial.run(
        folder,
        schedule(options.faults, options.seed),
        writes=options.writes,
        seed=options.seed,
        minutes=options.minutes,
        sabotage=options.sabotage,
        progress=lambda done: show(done, options.faults),
    )
for name, number in [("Faults", outcome.faults.total()), *outcome.faults.most_common(), *outcome.figures.items()]:
    print(f"{number:>10,}  {name}")
for check, promise in PROMISES.items():
    found = outcome.problems.get(check, [])
    print(f"{f'BROKEN {len(found)}x' if found else 'kept':>10}  {promise}")
    for problem in found[:5]:
        print(f"{'':14}{problem}")
if not (outcome.problems or options.keep_logs):
    shutil.rmtree(folder)
sys.exit(bool(outcome.problems))
