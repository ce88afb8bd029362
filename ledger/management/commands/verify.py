import json
import re
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from ledger.cli.base import LedgerCommand, opened_input, progress_bar
from ledger.delivery.witnesses import verification
from ledger.errors import Invalid
from ledger.formats import hashed_reports
from ledger.formats.checkpoint import Checkpoint
from ledger.formats.cosignatures import WitnessKey, cosigned_at
from ledger.formats.member_proof import FILE_BYTES, MemberProof
from ledger.integrity import installation
from ledger.integrity.verification import optional_checks
from ledger.integrity.verification.findings import Finding, in_words
from ledger.log import tree
from ledger.operations.bundles import lines, scratch
from ledger.operations.bundles.bundle_verifier import Check, trusted_keys, witness_keys

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Command(LedgerCommand):
    help = "Check the chains, the tree, the signatures and the data keys; or a bundle or a proof, with no database."
    # Not for a bundle or a proof, which are checked with no database.
    needs_installation = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--bundle", metavar="FILE", help="check this bundle instead; - is standard input")
        parser.add_argument("--proof", metavar="FILE", help="check this member's proof instead; - is standard input")
        parser.add_argument("--key", metavar="VKEY", help="the verifier key of the file's ledger, or a file with it")
        parser.add_argument(
            "--witness", action="append", metavar="VKEY", help="a witness that must have cosigned; repeat it for more"
        )
        parser.add_argument(
            "--checkpoint", type=Path, metavar="FILE", help="a saved checkpoint that the log must extend"
        )
        parser.add_argument("--report", type=Path, metavar="FILE", help="write the findings there, as JSON")
        for flag, (help_text, _) in optional_checks.items():
            parser.add_argument(f"--{flag}", action="store_true", help=help_text)

    def handle(
        self,
        *,
        bundle: str | None,
        proof: str | None,
        key: str | None,
        checkpoint: Path | None,
        report: Path | None,
        **options: Any,
    ) -> None:
        flags, witnesses = [flag for flag in optional_checks if options[flag]], witness_keys(options["witness"] or [])
        subject = "proof" if proof is not None else "bundle"
        if (bundle is None and proof is None) != (key is None):
            raise CommandError(f"--{subject} and --key go together. The ledger's key is at /api/v1/log/key/.")
        if key is not None and flags:
            raise CommandError(f"--{flags[0]} checks an installation, not a {subject}.")
        if proof is not None:
            if bundle is not None or checkpoint or report:
                raise CommandError("--proof takes only --key and --witness.")
            self._proof(proof, key or "", witnesses)
            return
        if (
            report
            and report.exists()
            and any(name and name != "-" and report.samefile(name) for name in (bundle, checkpoint))
        ):
            raise CommandError("--report would overwrite a file that is being checked.")
        saved = Checkpoint.read(checkpoint) if checkpoint else None
        if bundle is None:
            findings = self._ledger(saved, flags, witnesses)
        else:
            findings = self._bundle(bundle, key or "", saved, witnesses)
        if report:
            report.write_text(json.dumps(findings, indent=2, sort_keys=True) + "\n", encoding="utf-8")
        if "damage" in findings:
            verdict = "The ledger is damaged." if bundle is None else "The bundle does not verify."
            raise CommandError(f"{verdict} {in_words(findings['damage'])}")
        if not findings["ok"]:
            raise CommandError(" ".join(findings[flag]["summary"] for flag in flags if not findings[flag]["ok"]))
        if saved:
            self.stdout.write(f"The log grew from the saved checkpoint of {saved.size} events.")

    def _ledger(self, saved: Checkpoint | None, flags: list[str], witnesses: list[WitnessKey]) -> dict[str, Any]:
        installation.prepare()
        result = self.run_job("verify", "Verifying", checkpoint=saved and saved.note).result
        if not result["ok"]:
            return hashed_reports.report(subject="ledger", ok=False, damage=result["damage"])
        try:
            witnessed = [(witness, verification.latest_by(witness)) for witness in witnesses]
        except Finding as finding:
            return hashed_reports.report(subject="ledger", ok=False, damage=finding.document())
        self.stdout.write(f"Verified {result['events']} events: chains, tree, signatures and keys are intact.")
        for witness, cosigned in witnessed:
            self._say_cosigned(cosigned, [witness])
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
            **({"witnesses": list(map(str, witnesses))} if witnesses else {}),
            **more,
        )

    def _bundle(self, name: str, key: str, saved: Checkpoint | None, witnesses: list[WitnessKey]) -> dict[str, Any]:
        trusted = trusted_keys(key)
        with opened_input(name) as (file, size), scratch.opened() as notes, progress_bar("Verifying") as show:
            check = Check(notes, trusted, saved, witnesses)
            found = check.run(lines.raw_lines(file), lambda done: show(done, size))
        if found["ok"]:
            scope = "the whole" if found["whole"] else f"chosen aggregates from the {found['size']} events in the"
            self.stdout.write(
                f"Verified {found['events']} events, {scope} log of {found['origin']}: "
                "chains, proofs and signatures are intact."
            )
            self._say_cosigned(check.checkpoint, witnesses)
        return found

    def _proof(self, name: str, key: str, witnesses: list[WitnessKey]) -> None:
        trusted = trusted_keys(key)
        with opened_input(name) as (file, _):
            proof = MemberProof.parse(file.read(FILE_BYTES))
        try:
            checkpoint = proof.check(trusted, witnesses)
        except Invalid as error:
            raise CommandError(f"The proof does not verify. {error}") from None
        recorded_at = proof.envelope_field("created_at")
        self.stdout.write(f"Verified: the log of {checkpoint.origin} holds these words, in an event of {recorded_at}.")
        self._say_cosigned(checkpoint, witnesses)
        for label, text in proof.words.items():
            # Control characters could make a terminal show other words, and a line break could pass for a label.
            shown = _CONTROL.sub("\N{REPLACEMENT CHARACTER}", f"{label}: " + "\n    ".join(text.splitlines()))
            self.stdout.write(f"  {shown}")

    def _say_cosigned(self, checkpoint: Checkpoint, witnesses: list[WitnessKey]) -> None:
        for witness in witnesses:
            at = cosigned_at(checkpoint, witness)
            self.stdout.write(f"{witness.name} cosigned the first {checkpoint.size} events on {at:%Y-%m-%d %H:%M} UTC.")
