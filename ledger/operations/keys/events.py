from ledger import access, registry
from ledger.events import OPERATION
from ledger.payloads import Payload

ROTATE = access.permission("ledger.rotate_keys", "Rotate the signing and master keys", roles=[access.OPERATOR])


@registry.event("ledger.signing_key_rotated", on=OPERATION, says="rotated the signing key", first=True)
class SigningKeyRotated(Payload):
    """Checkpoints and receipts are signed by another key from here on."""

    retired_verifier_key: str
    verifier_key: str


@registry.event("ledger.master_key_rotated", on=OPERATION, says="rotated the master key", first=True)
class MasterKeyRotated(Payload):
    """New data keys are wrapped by another master key from here on."""

    retired_master_id: str
    master_id: str


@registry.event("ledger.data_keys_rewrapped", on=OPERATION, says="finished rewrapping the data keys", first=True)
class DataKeysRewrapped(Payload):
    """Every live data key is wrapped by this master key."""

    master_id: str
    rewrapped: int


@registry.event("ledger.keys_exported", on=OPERATION, says="wrote the keys to a file", first=True)
class KeysExported(Payload):
    """The secret keys were copied to a keys file."""

    master_ids: list[str]
    verifier_key: str
