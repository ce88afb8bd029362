"""`modledger` and `manage.py`."""

import os
import sys

from platformdirs import user_data_path

from config import supervisor
from ledger import __version__
from ledger.jobs import interrupts


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    arguments = sys.argv[1:]
    if arguments in (["--version"], ["version"]):
        sys.stdout.write(f"{__version__}\n")
        return
    if arguments[:1] == ["up"] and "--demo" in arguments and not os.environ.get("MODLEDGER_HOME"):
        os.environ["MODLEDGER_HOME"] = str(user_data_path("modledger-demo"))
    with interrupts.exit_on_sigterm():
        supervisor.end_with_parent()
        _execute(arguments)


def _execute(arguments: list[str]) -> None:
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import CommandError, execute_from_command_line

    from ledger import db
    from ledger.errors import LedgerError

    try:
        with interrupts.unmasked():
            execute_from_command_line(["modledger", *arguments])
    except (CommandError, ImproperlyConfigured, LedgerError) as error:
        sys.exit(str(error))
    except db.OUTAGES as error:
        # From Django's own commands, such as `migrate`.
        sys.exit(db.outage_in_words(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted.")
