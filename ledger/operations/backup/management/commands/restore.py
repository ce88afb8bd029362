import os
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from ledger.cli.base import LedgerCommand, progress_bar
from ledger.log import checkpoint_copies, relay
from ledger.operations.backup import loss, restores
from ledger.operations.backup.manifest import Manifest
from ledger.operations.keys import keys_file
from ledger.operations.keys.keys_file import Keys
from ledger.runtime import conf


class Command(LedgerCommand):
    help = "Restore a backup into an empty installation."
    needs_installation = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument(
            "--keys",
            type=Path,
            metavar="FILE",
            help="the keys file; by default FILE.keys, or else this installation's keys",
        )
        parser.add_argument("--check", action="store_true", help="only check that all of it opens; needs no database")

    def handle(self, *, file: Path, keys: Path | None, check: bool, **options: Any) -> None:
        beside = Path(f"{file}.keys")
        given = keys or (beside if beside.exists() else None)
        joined = Keys.here().joined_with(Keys.read(given)) if given else Keys.here()
        copied = [verifier.name for verifier in joined.verifiers() if checkpoint_copies.latest(verifier.name)]
        with file.open("rb") as backup, progress_bar("Reading") as show:
            size = os.fstat(backup.fileno()).st_size
            if check:
                manifest = restores.check(backup, joined, lambda done: show(done, size or None))
                self.stdout.write(f"The backup is whole, and the keys open it: {_summary(manifest)}.")
                return
            manifest, notes = restores.restore(backup, joined, lambda done: show(done, size or None))
        if given and not keys_file.is_exported():
            # The file was written after the backup.
            keys_file.record_export(Keys.read(given))
        self.stdout.write(f"Restored {_summary(manifest)}.")
        for note in notes:
            self.stdout.write(note)
        # The restore may have set copies aside, and those that end before the backup say nothing of what followed it.
        knows_later = any(
            copy and copy.size >= manifest.sealed_events for copy in map(checkpoint_copies.latest, copied)
        )
        self._say_what_is_next(restores.original_folder(manifest), knows_later=knows_later)

    def _say_what_is_next(self, original: Path | None, *, knows_later: bool) -> None:
        if lost := loss.lost_checkpoint():
            self.stdout.write(
                f"The journalled erasures were applied again. A later checkpoint, for {lost.size} events, was signed, "
                "so the relay signs nothing until you restore a newer backup or run `modledger accept_loss`."
            )
        elif knows_later:
            relay.seal()
        elif original:
            self.stdout.write(
                f"The erasures that are journalled in {original} were applied again. If this installation replaces "
                f"that one, copy that folder over {conf.home() / 'checkpoints'} before you start it, so that it "
                "contradicts no checkpoint that was signed after the backup."
            )
        else:
            self.stdout.write(
                "This data folder knows nothing of what happened after the backup. Before you start it, copy the old "
                f"data folder's checkpoints/ over {conf.home() / 'checkpoints'}, so that later erasures are applied "
                "again. If that is gone and more was signed, run `modledger accept_loss --presumed`."
            )


def _summary(manifest: Manifest) -> str:
    return f"{manifest.sealed_events} sealed events, as of {manifest.taken_at:%Y-%m-%d %H:%M:%S} UTC"
