"""The generated demo community. Each app may have a `demo` module with `populate(rng)`."""

import random
from importlib import import_module

from django.apps import apps
from django.db import transaction
from django.utils.module_loading import module_has_submodule

from ledger import context
from ledger.errors import Misconfigured
from ledger.identity.models import Staff
from ledger.log import relay
from ledger.models import ChainHead, Installation

SEED = 2010


def claim_installation() -> None:
    """Mark this installation as the demo, unless it has been used for anything else."""
    if Installation.objects.get().is_demo:
        return
    used = ChainHead.objects.filter(version__gt=0).exclude(aggregate_type__startswith="identity.")
    if Staff.objects.exists() or used.exists():
        raise Misconfigured(
            "This installation holds real data, and the demo never mixes into it. "
            "Unset MODLEDGER_HOME and DATABASE_URL, or point them at empty ones."
        )
    Installation.objects.update(is_demo=True)


def load() -> None:
    """Generate the community, unless it is there."""
    if ChainHead.objects.filter(aggregate_type="user", version__gt=0).exists():
        return
    rng = random.Random(SEED)
    with context.acting(recorded_by="system:demo"), transaction.atomic():
        for app in apps.get_app_configs():
            if app.name != "ledger" and module_has_submodule(app.module, "demo"):
                import_module(f"{app.name}.demo").populate(rng)
    relay.seal()
