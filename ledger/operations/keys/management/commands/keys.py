from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from ledger.cli.base import LedgerCommand
from ledger.formats.signed_notes import Signer
from ledger.keys import keyring
from ledger.log import relay
from ledger.models import Installation
from ledger.operations.keys import keys_file, rotation

SAVE_AGAIN = "Older keys files lack the new key: write a new one with `modledger keys export FILE`."


class Command(LedgerCommand):
    help = "Show, export and rotate the signing key and the master key."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action")
        parser.set_defaults(action="show")
        actions.add_parser("show", help="the public verifier keys, and the ids of the master keys")
        export = actions.add_parser("export", help="write the secret keys to a new file, for `restore --keys`")
        export.add_argument("file", type=Path)
        rotate = actions.add_parser("rotate", help="change a key, or finish a change that was cut short")
        rotate.add_argument("key", choices=["signing", "master"])
        generate = actions.add_parser("generate", help="print new secrets, for keys that the environment sets")
        generate.add_argument("key", choices=["signing", "master", "origin"])

    def handle(self, *, action: str, **options: Any) -> None:
        if action == "show":
            self._show()
        elif action == "export":
            self._export(options["file"])
        elif action == "generate":
            self._generate(options["key"])
        elif options["key"] == "signing":
            self._rotate_signing()
        else:
            self._rotate_master()

    def _show(self) -> None:
        current, *retired = keyring.verifiers()
        self.stdout.write(f"Verifier key:         {current}")
        for verifier in retired:
            self.stdout.write(f"Retired verifier key: {verifier}")
        master_id = Installation.objects.get().master_id
        self.stdout.write(f"Master key:           {master_id}")
        for other in keyring.master_keys():
            if other != master_id:
                self.stdout.write(f"Other master key:     {other}")

    def _export(self, path: Path) -> None:
        if path.exists():
            raise CommandError(f"{path} already exists.")
        keys_file.export(path)
        keys_file.record_export(keys_file.Keys.here())
        self.stdout.write(f"Wrote the secret keys to {path}. They open every backup made so far.")

    def _generate(self, key: str) -> None:
        if key == "master":
            texts = {keyring.MASTER: " ".join([keyring.new_master_key(), *keyring.MASTER.read().split()])}
        else:
            signer = Signer.generate(keyring.signer().verifier.name) if key == "signing" else keyring.new_signer()
            texts = {keyring.SIGNING: signer.secret_text(), keyring.RETIRED: " ".join(map(str, keyring.verifiers()))}
        self.stdout.write(keys_file.as_variables(texts))

    def _rotate_signing(self) -> None:
        verifier = rotation.rotate_signing_key()
        relay.seal()
        self.stdout.write(f"The verifier key is now {verifier}")
        self.stdout.write(
            "Give it to whoever checks the log. Earlier checkpoints and receipts verify with the retired key."
        )
        self.stdout.write(SAVE_AGAIN)

    def _rotate_master(self) -> None:
        rotation.check_master_can_rotate()
        result = self.run_job("rotate_master_key", "Rewrapping").result
        self.stdout.write("The master key is now {master_id}. Rewrapped {rewrapped} data keys.".format(**result))
        self.stdout.write("The earlier master keys are kept, because older backups need them.")
        self.stdout.write(SAVE_AGAIN)
