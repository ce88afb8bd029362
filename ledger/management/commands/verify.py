from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from ledger.log.checkpoint import Checkpoint
from ledger.management.base import LedgerCommand
from ledger.verification import optional_checks
from ledger.verification.findings import in_words


class Command(LedgerCommand):
    help = "Check the chains, the tree, the signatures and the data keys."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--checkpoint", type=Path, metavar="FILE", help="a saved checkpoint that the log must extend"
        )
        for flag, (help_text, _) in optional_checks.items():
            parser.add_argument(f"--{flag}", action="store_true", help=help_text)

    def handle(self, *, checkpoint: Path | None, **options: Any) -> None:
        note = Checkpoint.read(checkpoint).note if checkpoint else None
        result = self.run_job("verify", "Verifying", checkpoint=note).result
        if not result["ok"]:
            raise CommandError(f"The ledger is damaged. {in_words(result['damage'])}")
        self.stdout.write(f"Verified {result['events']} events: chains, tree, signatures and keys are intact.")
        for flag, (_, kind) in optional_checks.items():
            if options[flag]:
                result = self.run_job(kind, f"Verifying {flag}").result
                if not result["ok"]:
                    raise CommandError(result["summary"])
                self.stdout.write(result["summary"])
