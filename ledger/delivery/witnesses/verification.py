"""`verify --witness` on an installation."""

from ledger.delivery.witnesses.models import Contact, Cosignature
from ledger.formats.checkpoint import Checkpoint
from ledger.formats.cosignatures import WitnessKey
from ledger.integrity.verification.findings import Finding
from ledger.log import tree


def latest_by(key: WitnessKey) -> Checkpoint:
    """The largest checkpoint of this log that the witness cosigned. Raises if there is none, or it disputes the log."""
    origin = tree.latest_checkpoint().origin
    if disputing := Contact.objects.filter(name=key.name).exclude(alarm="").first():
        raise Finding("rewritten", f"The witness {key.name} has seen another history. {disputing.alarm}")
    for row in Cosignature.objects.order_by("-size"):
        checkpoint = Checkpoint.parse(row.note)
        if checkpoint.origin == origin and key.signed_at(checkpoint, row.signature):
            if checkpoint.size > tree.size() or tree.root(checkpoint.size) != checkpoint.root:
                raise Finding(
                    "rewritten", f"The first {checkpoint.size} events are not those that {key.name} cosigned."
                )
            return checkpoint.with_signatures(row.signature)
    raise Finding("bad_signature", f"This log has no valid cosignature by {key.name}.")
