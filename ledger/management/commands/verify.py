import json
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from ledger.cli.base import LedgerCommand, opened_input, progress_bar
from ledger.formats import hashed_reports
from ledger.formats.checkpoint import Checkpoint
from ledger.integrity import installation
from ledger.integrity.verification import optional_checks
from ledger.integrity.verification.findings import in_words
from ledger.log import tree
from ledger.operations.bundles import lines, scratch
from ledger.operations.bundles.bundle_verifier import Check, trusted_keys


class Command(LedgerCommand):
    help = "Check the chains, the tree, the signatures and the data keys; or a bundle, with no database."
    # Not for a bundle, which is checked with no database.
    needs_installation = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--bundle", metavar="FILE", help="check this bundle instead; - is standard input")
        parser.add_argument("--key", metavar="VKEY", help="the verifier key of the bundle's ledger, or a file with it")
        parser.add_argument(
            "--checkpoint", type=Path, metavar="FILE", help="a saved checkpoint that the log must extend"
        )
        parser.add_argument("--report", type=Path, metavar="FILE", help="write the findings there, as JSON")
        for flag, (help_text, _) in optional_checks.items():
            parser.add_argument(f"--{flag}", action="store_true", help=help_text)

    def handle(
        self, *, bundle: str | None, key: str | None, checkpoint: Path | None, report: Path | None, **options: Any
    ) -> None:
        flags = [flag for flag in optional_checks if options[flag]]
        if (bundle is None) != (key is None):
            raise CommandError("--bundle and --key go together. The ledger's key is at /api/v1/log/key/.")
        if bundle is not None and flags:
            raise CommandError(f"--{flags[0]} checks an installation, not a bundle.")
        if (
            report
            and report.exists()
            and any(name and name != "-" and report.samefile(name) for name in (bundle, checkpoint))
        ):
            raise CommandError("--report would overwrite a file that is being checked.")
        saved = Checkpoint.read(checkpoint) if checkpoint else None
        findings = self._ledger(saved, flags) if bundle is None else self._bundle(bundle, key or "", saved)
        if report:
            report.write_text(json.dumps(findings, indent=2, sort_keys=True) + "\n", encoding="utf-8")
        if "damage" in findings:
            verdict = "The ledger is damaged." if bundle is None else "The bundle does not verify."
            raise CommandError(f"{verdict} {in_words(findings['damage'])}")
        if not findings["ok"]:
            raise CommandError(" ".join(findings[flag]["summary"] for flag in flags if not findings[flag]["ok"]))
        if saved:
            self.stdout.write(f"The log grew from the saved checkpoint of {saved.size} events.")

    def _ledger(self, saved: Checkpoint | None, flags: list[str]) -> dict[str, Any]:
        installation.prepare()
        result = self.run_job("verify", "Verifying", checkpoint=saved and saved.note).result
        if not result["ok"]:
            return hashed_reports.report(subject="ledger", ok=False, damage=result["damage"])
        self.stdout.write(f"Verified {result['events']} events: chains, tree, signatures and keys are intact.")
        more = {}
        for flag in flags:
            more[flag] = self.run_job(optional_checks[flag][1], f"Verifying {flag}").result
            if more[flag]["ok"]:
                self.stdout.write(more[flag]["summary"])
        return hashed_reports.report(
            subject="ledger",
            ok=all(found["ok"] for found in more.values()),
            origin=tree.latest_checkpoint().origin,
            size=result["size"],
            root_hash=tree.root(result["size"]).hex(),
            events=result["events"],
            grew_from=saved and {"size": saved.size, "root_hash": saved.root.hex()},
            **more,
        )

    def _bundle(self, name: str, key: str, saved: Checkpoint | None) -> dict[str, Any]:
        trusted = trusted_keys(key)
        with opened_input(name) as (file, size), scratch.opened() as notes, progress_bar("Verifying") as show:
            found = Check(notes, trusted, saved).run(lines.raw_lines(file), lambda done: show(done, size))
        if found["ok"]:
            scope = "the whole" if found["whole"] else f"chosen aggregates from the {found['size']} events in the"
            self.stdout.write(
                f"Verified {found['events']} events, {scope} log of {found['origin']}: "
                "chains, proofs and signatures are intact."
            )
        return found
