import json
from typing import Any

from django.core.management.base import CommandParser

from ledger.cli.base import LedgerCommand, progress_bar
from ledger.jobs import services as jobs
from ledger.jobs.models import Job
from ledger.log import relay
from ledger.operations.forks import services
from ledger.operations.forks.models import Fork


class Command(LedgerCommand):
    help = "Create, list or wipe forks: named branches for trying things out."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="branch off main, and print the evidence report")
        create.add_argument("name", metavar="NAME")
        create.add_argument("--position", type=int, metavar="N", help="the last position of main that it reads")
        actions.add_parser("list", help="list the forks")
        actions.add_parser("wipe", help="remove a fork and its events").add_argument("name", metavar="NAME")

    def handle(self, *, action: str, **options: Any) -> None:
        if action == "list":
            self._list()
            return
        if action == "create":
            relay.seal()
            fork = services.create(name=options["name"], position=options["position"])
            self.stdout.write(json.dumps(fork.report, indent=2))
        else:
            self._wipe(options["name"])
        relay.seal()

    def _list(self) -> None:
        for fork in services.existing().order_by("name"):
            position = "none" if fork.position is None else fork.position
            self.stdout.write(f"{fork.name}\tposition {position}\t{fork.status}\t{fork.created_at:%Y-%m-%d %H:%M} UTC")

    def _wipe(self, name: str) -> None:
        fork = services.wipe(name=name)
        if fork.status == Fork.Status.WIPING:
            with progress_bar("Wiping") as show:
                wiping = Job.objects.get(kind="wipe_fork", params__fork=str(fork.id))
                jobs.finish(wiping, lambda job: show(job.done, job.total))
        self.stdout.write(f"Wiped the fork {name}.")
