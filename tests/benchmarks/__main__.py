"""`make bench`, or `make bench ARGS="name ..."`. Benchmarks are in this package's `bench_*` modules."""

import importlib
import logging
import os
import pkgutil
import sys

import django
import pytest
from django.core.management import call_command

import tests.benchmarks
import tests.environment
from tests.benchmarks import measure

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.benchmarks.settings"
django.setup()

from tests.support.database import start_afresh  # noqa: E402

importlib.import_module("ledger.integrity.installation").prepare()
# The peers' tables have no migrations.
call_command("migrate", run_syncdb=True, verbosity=0)
logging.getLogger("pgtrigger").disabled = True
call_command("pgtrigger", "install", verbosity=0)
for module in pkgutil.iter_modules(tests.benchmarks.__path__):
    if module.name.startswith("bench_"):
        importlib.import_module(f"tests.benchmarks.{module.name}")

if unknown := set(sys.argv[1:]) - measure.benchmarks.keys():
    sys.exit(f"No benchmark is named {', '.join(unknown)}. Choose from: {', '.join(measure.benchmarks)}.")
for name in sys.argv[1:] or measure.benchmarks:
    start_afresh(compact=True)
    try:
        measure.benchmarks[name]()
    except pytest.skip.Exception as reason:
        measure.report(name, f"not run: {reason}")
print(f"Missed: {'; '.join(measure.misses)}" if measure.misses else "Every target was met.")
