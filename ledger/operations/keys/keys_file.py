"""The keys file: the secrets that open a backup, written as the variables that can also hold them."""

from pathlib import Path
from typing import NamedTuple, Self

from ledger import reading
from ledger.errors import Invalid, Misconfigured
from ledger.formats.ids import new_id
from ledger.formats.signed_notes import Signer, Verifier
from ledger.keys import keyring
from ledger.operations.keys.events import KeysExported
from ledger.recorder import WorkflowEvent, record
from ledger.runtime import durable
from ledger.store import event_store

HEADING = "# ModLedger's secret keys. Keep this file apart from the backups that it opens.\n"
FILE_CHARACTERS = 1024 * 1024


class Keys(NamedTuple):
    """An installation's master, signing and retired keys. Any of them may be absent."""

    masters: list[str]
    signer: Signer | None
    retired: list[Verifier]

    @classmethod
    def here(cls) -> Self:
        return cls._parse({secret: secret.read() for secret in _SECRETS if secret.exists()})

    @classmethod
    def read(cls, path: Path) -> Self:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            lines = [line.strip().partition("=") for line in file.read(FILE_CHARACTERS).splitlines()]
        values = {name.strip(): value.strip().strip("\"'") for name, _, value in lines}
        if not (values.get(keyring.MASTER.variable) and values.get(keyring.SIGNING.variable)):
            raise Invalid(f"{path} is not a keys file: `modledger keys export` writes those.")
        return cls._parse({secret: values.get(secret.variable, "") for secret in _SECRETS})

    @classmethod
    def _parse(cls, texts: dict[keyring.Secret, str]) -> Self:
        masters, signing, retired = (texts.get(secret, "") for secret in _SECRETS)
        return cls(
            masters.split(), Signer.parse(signing) if signing else None, list(map(Verifier.parse, retired.split()))
        )

    def master_keys(self) -> dict[str, keyring.MasterKey]:
        return keyring.parse_master_keys(" ".join(self.masters)) if self.masters else {}

    def verifiers(self) -> list[Verifier]:
        return [self.signer.verifier, *self.retired] if self.signer else []

    def texts(self) -> dict[keyring.Secret, str]:
        values = (
            " ".join(self.masters),
            self.signer.secret_text() if self.signer else "",
            " ".join(map(str, self.retired)),
        )
        return dict(zip(_SECRETS, values, strict=True))

    def joined_with(self, given: "Keys") -> "Keys":
        """Merge two sets of keys. Ours stay the current ones only if they already include those given."""
        ours_lead = not given.signer or given.signer.verifier in self.verifiers()
        signer = self.signer if ours_lead else given.signer
        retired = [*self.retired, *given.retired] if ours_lead else given.retired
        masters = (
            self.masters + given.masters if set(given.masters) <= set(self.masters) else given.masters + self.masters
        )
        return Keys(list(dict.fromkeys(masters)), signer, list(dict.fromkeys(retired)))


_SECRETS = (keyring.MASTER, keyring.SIGNING, keyring.RETIRED)


def as_variables(texts: dict[keyring.Secret, str]) -> str:
    return "".join(f'{secret.variable}="{text}"\n' for secret, text in texts.items())


def export(path: Path) -> None:
    """Write the keys file, for its owner alone."""
    durable.write(path, _file_text())


def is_current(path: Path) -> bool:
    """Whether `export` would write this very file."""
    with path.open("rb") as file:
        return file.read(FILE_CHARACTERS) == _file_text().encode()


def _file_text() -> str:
    return HEADING + as_variables(Keys.here().texts())


def record_export(keys: Keys) -> None:
    record(WorkflowEvent(new_id(), KeysExported(list(keys.master_keys()), str(keys.verifiers()[0]))))


def is_exported() -> bool:
    """Whether the current keys were ever written to a keys file, which then has the earlier keys too."""
    master_id, verifier = keyring.current_master_key().id, str(keyring.signer().verifier)
    exports = (event.data for event in reading.opened(event_store.of_type("ledger.keys_exported")))
    return any(master_id in export.master_ids and export.verifier_key == verifier for export in exports)


def changes_for(keys: Keys) -> dict[keyring.Secret, str]:
    """What `install` would write. It is refused if the environment would override it."""
    present = Keys.here().texts()
    changes = {secret: text for secret, text in keys.texts().items() if text != present[secret]}
    for secret in changes:
        if secret.is_from_environment():
            raise Misconfigured(
                f"The environment sets another {secret.label} than the keys file holds. "
                f"Give {secret.variable} the file's value, or unset it."
            )
    return changes


def install(keys: Keys) -> None:
    """Make these the installation's keys. A signing key of another log is set aside, never lost."""
    changes, replaced = changes_for(keys), Keys.here()
    if replaced.signer and replaced.signer.verifier not in keys.verifiers():
        export(keyring.SIGNING.path.with_name(f"replaced-{replaced.signer.verifier.key_id.hex()}.keys"))
    for secret in reversed(changes):
        secret.write("\n".join(changes[secret].split()))
