import gc
from typing import Any

from django.apps import AppConfig
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate, pre_migrate

from ledger import db
from ledger.runtime import hooks


class LedgerConfig(AppConfig):
    name = "ledger"

    def ready(self) -> None:
        hooks.discover()
        pre_migrate.connect(_before_migrating, sender=self)
        post_migrate.connect(_after_migrating, sender=self)
        connection_created.connect(db.on_connect)
        # What is loaded by now stays for good. Walking it in each full collection took a sixth of an import's time.
        gc.freeze()


def _before_migrating(*, plan: Any = None, **kwargs: Any) -> None:
    # Models cannot be imported while Django is loading this module.
    from ledger.integrity import installation

    installation.before_migrating([(step.app_label, step.name) for step, backwards in plan or () if not backwards])


def _after_migrating(*, plan: Any = None, **kwargs: Any) -> None:
    from ledger.integrity import installation

    if not any(backwards for _, backwards in plan or ()):
        installation.after_migrating()
