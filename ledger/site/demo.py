"""The generated demo community. Each app may have a `demo` module with `populate(rng)`."""

import random

from django.db import transaction

from ledger.errors import Misconfigured
from ledger.identity.models import Staff
from ledger.log import relay
from ledger.models import ChainHead, Installation
from ledger.runtime import context, hooks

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
        for module in hooks.modules_named("demo"):
            module.populate(rng)
    relay.seal()
