"""The signing key that a witness knows. A rotation destroys the key's file, so each contact has an encrypted copy."""

from ledger.delivery.witnesses.events import WITNESS
from ledger.delivery.witnesses.models import Contact
from ledger.formats.signed_notes import Signer
from ledger.keys import keyring
from ledger.keys.vault import AGGREGATES_OWN, Vault, encrypt_secret
from ledger.store import heads

FIELD = "signing_key"


def kept(witness_id: str, signer: Signer) -> dict[str, str]:
    """The fields of a `Contact` that hold this key."""
    secret = encrypt_secret(heads.of(WITNESS, witness_id), AGGREGATES_OWN, FIELD, signer.secret_text().encode())
    return {"verifier_key": str(signer.verifier), "signing_key": secret}


def is_outdated(contact: Contact) -> bool:
    return contact.verifier_key != str(keyring.signer().verifier)


def to_try(contact: Contact) -> list[Signer]:
    """The current key, and then any earlier one of the same origin that the witness last accepted."""
    signers = [keyring.signer()]
    if is_outdated(contact) and (secret := Vault().decrypt(contact.signing_key, FIELD)):
        signers.append(Signer.parse(secret.decode()))
    return [signer for signer in signers if signer.verifier.name == signers[0].verifier.name]
