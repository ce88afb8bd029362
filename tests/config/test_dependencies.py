"""The test environment holds more than a user installs, so a missing dependency would show nowhere else."""

import os
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions, requires

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.processes import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
NEEDING_AN_EXTRA = {
    "s3": "config.bucket",
    "redis": "kombu.transport.redis",
    "nats": "ledger.delivery.streams.nats",
    "kafka": "ledger.delivery.streams.kafka",
}
SCRIPT = """
import importlib, sys
absent, wanted = (names.split() for names in sys.argv[1:])
sys.modules.update(dict.fromkeys(absent))
import django
django.setup()
for name in wanted:
    importlib.import_module(name)
"""


def installed_by(lines):
    found, pending = set(), [*map(Requirement, lines)]
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        for extra in {"", *requirement.extras}:
            if (name, extra) not in found:
                found.add((name, extra))
                needs = map(Requirement, requires(name) or ())
                pending += [each for each in needs if not each.marker or each.marker.evaluate({"extra": extra})]
    return {name for name, _ in found}


@pytest.fixture(scope="module")
def providers():
    return {module: set(map(canonicalize_name, names)) for module, names in packages_distributions().items()}


def import_with_only(lines, modules, providers):
    present = installed_by(lines) | {"modledger"}
    absent = [name for name in providers.keys() - sys.stdlib_module_names if not providers[name] & present]
    command = [sys.executable, "-c", SCRIPT, " ".join(absent), " ".join(modules)]
    ran = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stderr


def test_plain_install_can_import_every_module(providers):
    modules = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        for package in ("attachments", "config", "ledger", "moderation", "privacy")
        for path in (ROOT / package).rglob("*.py")
        if path.name != "__main__.py"
    }
    import_with_only(PROJECT["dependencies"], sorted(modules - set(NEEDING_AN_EXTRA.values())), providers)


@pytest.mark.parametrize(("extra", "module"), NEEDING_AN_EXTRA.items())
def test_extra_brings_all_that_it_needs(providers, extra, module):
    import_with_only(PROJECT["dependencies"] + PROJECT["optional-dependencies"][extra], [module], providers)


def test_redis_without_its_extra_is_refused_in_words():
    script = "import sys; sys.modules['redis'] = None; from config.cli import main; main()"
    environment = os.environ | {"CELERY_BROKER_URL": "redis://127.0.0.1:1"}
    command = [sys.executable, "-c", script, "worker"]
    ran = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False, timeout=60)
    assert (ran.returncode, ran.stderr.count("\n"), "pip install 'modledger[redis]'" in ran.stderr) == (1, 1, True)
